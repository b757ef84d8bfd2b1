-- A small export in Nsight Systems' schema. Process 5 (threads 5 and 6) uses CUDA's device 0,
-- whose own id is 1. A global id is 1 << 48 | pid << 24 | tid.
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES
    (1, 'void scale<float>(float *, "a,b")'), (2, 'scale'), (3, '_Z5scaleIfEvPT_'),
    (4, 'cudaLaunchKernel_v7000'), (5, 'cuMemAlloc_v2'), (6, 'registered'),
    (7, 'API_KEY=hunter2');
CREATE TABLE META_DATA_CAPTURE (name TEXT, value TEXT);
INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', 'API_KEY=hunter2');
CREATE TABLE META_DATA_EXPORT (name TEXT, value TEXT);
INSERT INTO META_DATA_EXPORT VALUES
    ('EXPORT_PRODUCT_VERSION', '2025.3.1.0'), ('EXPORT_SCHEMA_VERSION', '3.20.3');
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs INTEGER);
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1700000000000000001);
CREATE TABLE TARGET_INFO_GPU (id, name, cuDevice, smCount, computeMajor, computeMinor);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'Small', 1, 24, 8, 9), (1, 'Large', 0, 132, 9, 0);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 5), (0, 1, 5);

CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
    start, end, deviceId, contextId, greenContextId, streamId, correlationId, globalPid,
    demangledName, shortName, mangledName, registersPerThread,
    gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory
);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
    (100, 350, 0, 1, NULL, 7, 11, 281475060596736, 1, 2, 3, 16, 10, 2, 1, 128, 4, 1, 48, 16),
    (400, 400, 0, 1, NULL, 7, 12, 281475060596736, 1, 2, 3, 16, 10, 2, 1, 128, 4, 1, 48, 16);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (
    start, end, deviceId, contextId, streamId, correlationId, globalPid, bytes, copyKind, srcDeviceId
);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
    (10, 30, 0, 1, 7, 9, 281475060596736, 4096, 1, NULL),
    (40, 60, 0, 1, 7, 10, 281475060596736, 512, 10, 1);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (
    start, end, deviceId, contextId, streamId, correlationId, globalPid, bytes
);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (70, 75, 0, 1, 7, 8, 281475060596736, 64);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, returnValue);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
    (80, 90, 281475060596742, 11, 4, 0), (1, 5, 281475060596741, 1, 5, 2);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid, domainId);
INSERT INTO NVTX_EVENTS VALUES
    (0, NULL, 75, 'solver', NULL, 281475060596741, 1),
    (1, 500, 59, 'outer', NULL, 281475060596741, 0),
    (2, 20, 60, NULL, 6, 281475060596742, 1),
    (3, NULL, 34, 'tick', NULL, 281475060596741, 0),
    (4, NULL, 59, 'left open', NULL, 281475060596741, 0);
