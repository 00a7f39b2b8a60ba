"""The rows about the recordings that stay on."""

from measurement import Measurement, Method
from row import Row


def flight_row(title: str, server: str, load: str, method: Method) -> Row:
    company = f"{server}_flight", server
    ours, plain = (Measurement(each, load, method=method, company=company) for each in company)
    return Row(f"flight: {title}, CPU", ours, plain, counter="request_cpu_ns", max_ratio=1.05)


def adaptive_rows(title: str, program: str, hot: str) -> list[Row]:
    both_modes = Measurement(program, f"{hot}/4", method=Method.ALWAYS_ON)
    return [
        Row(f"adaptive: {title}, size", both_modes, counter="size_percent", max_figure=10),
        Row(f"adaptive: {title}, other cause", both_modes, counter="other_cause_percent", max_figure=0),
    ]


CHURN = Measurement("always_on", "churn/15", workers=2, method=Method.ALWAYS_ON)

ALWAYS_ON_ROWS = [
    flight_row("knot, 100", "knot", "small/100", Method.WRK),
    flight_row("knot, 1,000", "knot", "small/1000", Method.WRK),
    flight_row("kvstore", "kvstore", "50/1", Method.REDIS),
    flight_row("kvstore, -P 16", "kvstore", "50/16", Method.REDIS),
    Row("flight: 10M threads, growth", CHURN, counter="growth_bytes", max_figure=2**20),
    Row("flight: 10M threads, peak", CHURN, counter="peak_bytes"),
    *adaptive_rows("hot zone", "always_on", "zone"),
    *adaptive_rows("hot zone, plain", "always_on_plain", "zone"),
    *adaptive_rows("hot zone slows", "always_on", "itself"),
    *adaptive_rows("hot call", "always_on", "call"),
    *adaptive_rows("hot lock", "always_on", "lock"),
]
