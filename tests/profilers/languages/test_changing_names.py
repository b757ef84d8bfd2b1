"""One function has one name, whatever a build or a run has added to it."""

import duckdb
import pytest

from profmatrix.analysis import compare
from profmatrix.analysis.queries import query
from profmatrix.profilers.common.demangle import demangle

DROP = "core::ptr::drop_in_place<alloc::vec::Vec<u8>>"


def perf_script(samples):
    return "".join(
        f"app 7 1.{n:06}: 1000000 cpu-clock:\n\t 1f {symbol}+0x4 (/tmp/perf-7.map)\n\n"
        for symbol, count in samples.items()
        for n in range(count)
    )


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_RNvCs1a2b3c4d5e6_4shop5total", "shop::total"),
        ("_RNvCsZZ_4shop5total", "shop::total"),
        ("shop[5f1c2e9a77b0d431]::total", "shop::total"),
        ("_ZN4shop5total17h0123456789abcdefE", "shop::total"),
        ("_ZN4shop5total17h0123456789abcdefE.llvm.42", "shop::total [clone .llvm.42]"),
        (
            "_ZN4core3ptr46drop_in_place$LT$alloc..vec..Vec$LT$u8$GT$$GT$17h0123456789abcdefE",
            DROP,
        ),
        (
            "_$LT$shop..Cart$u20$as$u20$core..fmt..Debug$GT$::fmt::h0123456789abcdef",
            "<shop::Cart as core::fmt::Debug>::fmt",
        ),
        ("shop::main::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef", "shop::main::{{closure}}"),
        ("ns::f(char const (&) [12345678], ...)", "ns::f(char const (&) [12345678], ...)"),
    ],
)
def test_rust_names_are_readable_and_have_no_hash(symbol, name):
    assert demangle(symbol) == name


def test_callgrind_names_are_demangled_at_every_depth(read):
    tables = read(
        "events: Ir\nfn=_RNvCsAB_4shop5total\n1 5\nfn=_RNvCsAB_4shop5total'2\n1 2\n"
        "fn=_ZN4shop3tax17h0123456789abcdefE\n1 3\n"
    )

    assert tables.costs() == {"shop::total": 7, "shop::tax": 3}


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("long Cart$$Lambda$12/0x00007f01a1001c48.apply(long)", "long Cart$$Lambda.apply(long)"),
        ("Cart$$Lambda/0x00007f01a1001c48.apply", "Cart$$Lambda.apply"),
        ("shop/Cart$$Lambda$3.1831932724.apply", "shop/Cart$$Lambda.apply"),
        ("Cart$$Lambda$3+0x0000000800c01.123.apply", "Cart$$Lambda.apply"),
        ("long Cart.lambda$total$4(long)", "long Cart.lambda$total(long)"),
        (
            "java/lang/invoke/LambdaForm$MH.0x00007f0a.invoke",
            "java/lang/invoke/LambdaForm$MH.invoke",
        ),
        ("jdk.proxy2.$Proxy14.total", "jdk.proxy.$Proxy.total"),
        ("GeneratedMethodAccessor31.invoke", "GeneratedMethodAccessor.invoke"),
        ("Cart$$EnhancerByCGLIB$$9f3a11bc.total", "Cart$$EnhancerByCGLIB.total"),
        ("Cart+<>c.<Total>b__7_1()", "Cart+<>c.<Total>b___1()"),
        ("f(lambda at /a/b/main.cpp)", "f(lambda at main.cpp)"),
        ("Cart$1.run", "Cart$1.run"),
        ("main.total.func2", "main.total.func2"),
        ("get#2/3 (cart.js)", "get#2/3 (cart.js)"),
    ],
)
def test_generated_numbers_do_not_count(name, symbol):
    with duckdb.connect() as connection:
        connection.execute(query(compare.__file__, "symbol"))

        assert connection.execute("SELECT symbol(?)", [name]).fetchone() == (symbol,)


def test_perf_sums_a_scripts_tiers_and_keeps_its_namesakes_apart(read):
    tables = read(
        perf_script(
            {
                "JS:~total /v1/my app/cart.js:3:15": 1,
                "JS:*total /v1/my app/cart.js:3:15": 2,
                "LazyCompile:^get price file:///v1/my%20app/cart.js:9:5": 3,
                "JS:+ /v1/my app/cart.js:12:20": 4,
                "JS:* /v1/my app/cart.js:14:31": 5,
                "JS:^total /v1/node_modules/tax/cart.js:3:15": 6,
                "JS:^join node:path:1200:7": 7,
                "py::Cart.total:/v1/lib/python3.12/site-packages/shop/cart.py": 8,
            }
        )
    )

    assert tables.costs("samples") == {
        "total (cart.js)": 3,
        "get price (cart.js)": 3,
        "(anonymous, column 20) (cart.js)": 4,
        "(anonymous, column 31) (cart.js)": 5,
        "total (tax/cart.js)": 6,
        "join (node:path)": 7,
        "Cart.total (shop/cart.py)": 8,
    }
    assert "/v1/my app/cart.js" in {row["module"] for row in tables["costs"]}


def test_a_renumbered_lambda_is_matched(compared):
    rows = compared(
        perf_script(
            {
                "Tax$$Lambda$1/0x00007f0000000010.run": 300,
                "Cart$$Lambda$2/0x00007f0000000020.run": 30,
            }
        ),
        perf_script(
            {
                "Tax$$Lambda$2/0x00007f1000000030.run": 300,
                "Cart$$Lambda$3/0x00007f1000000040.run": 200,
            }
        ),
    )

    assert {row["culprit"] for row in rows} - {None} == {"Cart$$Lambda.run"}
    assert all(row["baseline"] and row["candidate"] for row in rows if row["scope"] == "function")
