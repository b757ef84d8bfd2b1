-- A rocpd database of schema 3, cut down to the tables that profmatrix reads.
-- Takes {suffix} and {guid}. Columns are in the tool's order, since that decides the cost of a scan.
CREATE TABLE rocpd_metadata{suffix} (id INTEGER PRIMARY KEY, tag, value);
CREATE TABLE rocpd_string{suffix} (id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', string);
CREATE TABLE rocpd_info_node{suffix} (id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', hostname);
CREATE TABLE rocpd_info_process{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', pid, command, environment);
CREATE TABLE rocpd_info_thread{suffix} (id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', pid, tid);
CREATE TABLE rocpd_info_agent{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', type, absolute_index, logical_index, type_index,
    name, product_name, extdata DEFAULT '{{}}');
CREATE TABLE rocpd_info_pmc{suffix} (id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', name);
CREATE TABLE rocpd_info_kernel_symbol{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', kernel_name, display_name,
    sgpr_count DEFAULT 16, arch_vgpr_count DEFAULT 8, accum_vgpr_count DEFAULT 0);
CREATE TABLE rocpd_track{suffix} (id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', pid, tid, name_id);
CREATE TABLE rocpd_event{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', category_id, stack_id, parent_stack_id DEFAULT 0,
    correlation_id DEFAULT 0, call_stack DEFAULT '{{}}', line_info DEFAULT '{{}}',
    extdata DEFAULT '{{}}');
CREATE TABLE rocpd_pmc_event{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', event_id, pmc_id, value);
CREATE TABLE rocpd_region{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', nid DEFAULT 1966562287, pid, tid, start, "end",
    name_id, event_id, extdata DEFAULT '{{}}');
CREATE TABLE rocpd_sample{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', track_id, timestamp, event_id);
CREATE TABLE rocpd_kernel_dispatch{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', nid DEFAULT 1966562287, pid, tid, agent_id,
    kernel_id, dispatch_id, queue_id DEFAULT 1, stream_id DEFAULT 0, start, "end",
    private_segment_size DEFAULT 0, group_segment_size DEFAULT 0,
    workgroup_size_x DEFAULT 64, workgroup_size_y DEFAULT 1, workgroup_size_z DEFAULT 1,
    grid_size_x DEFAULT 4096, grid_size_y DEFAULT 1, grid_size_z DEFAULT 1,
    region_name_id, event_id, extdata DEFAULT '{{}}');
CREATE TABLE rocpd_memory_copy{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', pid, tid, start, "end", name_id, dst_agent_id,
    dst_address, src_agent_id, size, queue_id, stream_id, region_name_id, event_id);
CREATE TABLE rocpd_memory_allocate{suffix} (
    id INTEGER PRIMARY KEY, guid DEFAULT '{guid}', pid, tid, agent_id, type, level, start, "end",
    address, size, queue_id, stream_id, event_id, extdata DEFAULT '{{}}');
INSERT INTO rocpd_metadata{suffix} (tag, value)
VALUES ('schema_version', '3'), ('uuid', '{suffix}'), ('guid', '{guid}');
