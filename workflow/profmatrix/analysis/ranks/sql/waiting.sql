-- Tells the code in which a rank waits for the others, or talks to them, from its own work.
-- Frame pointers seldom lead from a system call back into MPI, so its ways to idle count too.
CREATE OR REPLACE TEMP MACRO is_polling(name) AS
    regexp_full_match(name, '_*(GI_+)?(libc_)?(sched_yield|p?poll|epoll_p?wait)(@.*)?');
CREATE OR REPLACE TEMP MACRO is_waiting(name, module) AS coalesce(
    regexp_matches(
        name, '^(P?MPI_[A-Z][a-z]|MPID|MPIR_|ompi_|opal_|mca_|uc[pt]_|gloo:|[nr]ccl:)|\bmpi4py\.')
    OR is_polling(name)
    OR regexp_matches(
        module,
        '(^|/)(lib(mpi(ch|fort|cxx|_\w+)?|open-(pal|rte)|pmi[x2]?|uc[pstm](_\w+)?|fabric|psm2'
        || '|[nr]ccl|event_(core|pthreads)|mca_\w+)|mca_\w+)[-.\d]*\.so'),
    false);
