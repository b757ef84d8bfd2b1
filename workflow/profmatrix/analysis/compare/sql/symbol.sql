-- Defines symbol(name): a function's or kernel's name without what varies from build to build:
-- callgrind's recursion depth, compilers' clone suffixes, Rust's hash, symbol versions, the
-- folders in the names of lambdas, and the numbers of what the JVM, javac and C# generate.
-- Bare addresses, which no two builds share, become [unknown].
CREATE OR REPLACE TEMP MACRO symbol(name) AS CASE
    WHEN name IS NULL
        OR regexp_full_match(name, '(0x[0-9a-f]+|\?\?\?|func@0x[0-9a-f]+)(''\d+)?') THEN '[unknown]'
    ELSE regexp_replace(
        regexp_replace(
            name,
            '(''\d+|::h[0-9a-f]{16}|@@?[A-Z][A-Z_]*[\d.]+|' || $CLONE_SUFFIX || ')+$',
            ''
        ),
        '( at )[^()]*/'
            || '|(\$\$Lambda|LambdaForm\$[A-Z]+)(?:\$\d+)?(?:[/.+](?:0x[0-9a-f]+|\d+))*'
            || '|(lambda\$[^$( ]+)\$\d+'
            || '|(\$Proxy|jdk[./]proxy|Generated\w+Accessor|>[bd]__|c__DisplayClass)\d+'
            || '|(CGLIB)\$\$[0-9a-f]+'
            || '|/0x[0-9a-f]{12,16}',
        '\1\2\3\4\5',
        'g'
    )
END;
