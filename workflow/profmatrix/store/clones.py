"""What compilers add to the name of a function's copy or part. It differs from build to build."""

# One suffix, as a pattern for both Python and DuckDB: `f [clone .cold]`, `f (.cold)`, `f.isra.0`.
CLONE_SUFFIX = (
    r" \[clone [^\]]*\]| \((\.\w+)+\)"
    r"|\.(constprop|isra|part|cold|llvm|lto_priv|localalias|__uniq|specialized|kd)(\.\d+)*"
)
