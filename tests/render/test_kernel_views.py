import re
from pathlib import Path

from playwright.sync_api import expect

RAW = Path(__file__).parents[1] / "profilers/ncu/raw.csv"


def test_a_tuned_kernel_has_its_time_its_limits_and_an_arrow_on_the_roofline(visit, cli, results):
    text = RAW.read_text().replace("<4>", "<8>").replace("1,250.00", "625.00")
    (cli.folder / "tuned.csv").write_text(
        text.replace('"300"', '"700"').replace('"20.00"', '"120.00"')
    )
    cli.load("a", RAW)
    cli.load("b", cli.folder / "tuned.csv")
    page = visit(results.render())
    page.locator(".card").click()

    times = page.locator("[data-key='kernel-times'] tbody tr")
    expect(times.first).to_contain_text(re.compile(r"scale<8>.*0\.500×.*improved.*scale<4>"))
    expect(page.locator(".diagnosis").first).to_contain_text("a: Bound by DRAM bandwidth, at 80%")
    expect(page.locator(".roofline .arrow")).to_have_count(1)
    expect(page.locator("[data-key='traffic'] tbody tr").first).to_contain_text("477 MiB")
    expect(page.locator(".peaks .excess")).to_have_count(1)

    page.get_by_label("Kernel", exact=False).first.select_option("1")
    expect(page.get_by_text("No point on the roofline")).to_be_visible()
    expect(page.locator(".peaks .excess")).to_have_count(0)
