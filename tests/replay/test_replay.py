import csv
import fcntl
import io
import os
import pty
import struct
import subprocess
import termios
import tracemalloc
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from riskguard.engine.facts import Order, Prices, Rules
from riskguard.engine.limit_table import Limits
from riskguard.engine.replay import Replay
from riskguard.models import Decision, Freeze, Profile
from tests.support.install import ROOT, SIBYL

EXAMPLE = ROOT / "examples" / "orders.csv"
CLEAN = EXAMPLE.read_text()
VERDICTS = ["market_closed", "allowed", "duplicate_order", "allowed"]
VERDICTS += ["order_value_limit", "otr_band_violation", "allowed"]
HEADER = "time,trader,symbol,side,quantity,last_price"


@pytest.fixture
def replay(database, tmp_path):
    def run(content, *options):
        path = tmp_path / "orders.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        out, run.summary = io.StringIO(), io.StringIO()
        call_command(
            "replay",
            str(path),
            "--profile=India-Equities",
            *options,
            stdout=out,
            stderr=run.summary,
        )
        return list(csv.DictReader(io.StringIO(out.getvalue())))

    return run


def verdicts(rows):
    return [row["verdict"] for row in rows]


def one_row(time="2026-03-16 10:00", quantity="1", last_price="100", separator=","):
    cells = [time, "a", "X", "buy", quantity, last_price]
    return f"{HEADER.replace(',', separator)}\n" + separator.join(f'"{cell}"' for cell in cells)


def test_it_prints_the_same_rows_with_verdicts_and_stores_nothing(replay):
    rows = replay(CLEAN)

    assert verdicts(rows) == VERDICTS
    assert [list(row.values())[:-2] for row in rows] == list(csv.reader(CLEAN.splitlines()))[1:]
    assert "7 orders under india-equities\n  allowed: 3\n" in replay.summary.getvalue()
    assert not Decision.objects.exists()


def test_set_tries_another_default_without_saving_it(replay):
    rows = replay(CLEAN, "--set", "max_order_value=25000", "--set", "DUPLICATE_WINDOW_SECONDS=0")
    assert verdicts(rows)[2:4] == ["allowed", "order_value_limit"]
    assert Profile.objects.get(pk="india-equities").max_order_value == 50_000


@pytest.mark.parametrize(
    "setting",
    [
        "nope=1",
        "max_order_value=",
        "max_order_value",
        "max_order_value=25,000",
        "auto_freeze=maybe",
        "max_quantity=-1",
    ],
)
def test_a_bad_setting_is_refused(replay, setting):
    with pytest.raises(CommandError, match="--set"):
        replay(CLEAN, "--set", setting)


def test_stored_rows_apply_and_stored_freezes_do_not(replay, desk_for, officer):
    desk_for("desk-b")
    officer.limit("india-equities", trader="desk-b", max_quantity="100")
    officer.freeze()
    assert verdicts(replay(CLEAN)) == [*VERDICTS[:-1], "quantity_limit"]


def test_strikes_freeze_a_trader_for_the_rest_of_the_file(replay):
    orders = [f"2026-03-16 10:0{n},a,X,buy,9999,100" for n in range(3)]
    later = ["2026-03-17 10:00,A,X,buy,1,100", "2026-03-17 10:00,b,X,buy,1,100"]
    rows = replay("\n".join([HEADER, *orders, *later]))
    assert verdicts(rows) == ["order_value_limit"] * 3 + ["trading_frozen", "allowed"]
    assert not Freeze.objects.exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
        lambda text: text.upper(),
        lambda text: text.replace(",price", ",Limit Price"),
        lambda text: text.replace("last_price", "Last Price"),
        lambda text: text.replace("\n", "\n\n,,,,,,,,\n"),
        lambda text: 'Orders, "March" 2026,,\n\nsep=,\n' + text,
        lambda text: text.replace("2026-03-16", "16/03/2026").replace("2026-03-17", "17.3.26"),
        lambda text: text.replace("2026-03-16", "3/16/26").replace("14:00:00", "2:00 PM"),
        lambda text: text.replace("2026-03-16", "16-Mar-2026").replace("2026-03-17", "2026/03/17"),
        lambda text: text.replace("2026-03-16 09:20:12", "2026-03-16T03:50:12Z"),
        lambda text: text.replace("09:20:12", "09:20:12 IST").replace("10:06:00", "05:36 GMT+1"),
        lambda text: text.replace("2950.4", '"₹2,950.40"').replace(",,", ",0,"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_verdicts(replay, save):
    assert [(row["verdict"], row["message"]) for row in replay(save(CLEAN))] == [
        (row["verdict"], row["message"]) for row in replay(CLEAN)
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (one_row(time="02/03/2026 10:00"), "Line 2: time is “02/03/2026 10:00”. It could be day 2"),
        (one_row(time="26-03-16 10:00"), "The year could come first or last"),
        (one_row(time="2026-03-16"), "Write a date and a time"),
        (one_row(time="10:00"), "Write a date and a time"),
        (one_row(time="16 March 10:00"), "Write a date and a time"),
        (one_row(time="2026-03-16 10:00 EST"), "Write a date and a time"),
        (one_row(time="46097.4"), "Write a date and a time"),
        (one_row(quantity="1,500"), "Line 2: quantity is “1,500”. It could mean 1500 or 1.5."),
        (one_row(quantity="1.500", separator=";"), "It could mean 1500 or 1.5."),
        (one_row(quantity="1.500", last_price="9,5"), "It could mean 1500 or 1.5."),
        (one_row(quantity="1.500", last_price="1.000.000"), "It could mean 1500 or 1.5."),
        (one_row(last_price="NaN"), "last_price is “NaN”"),
        (f"{HEADER},note\n2026-03-16 10:00,a,X,buy,1,500,100,", "Line 2: it has more cells"),
        (one_row(quantity="-1"), "Line 2: quantity is “-1”. Enter a number above zero."),
        (one_row(last_price="$100"), "last_price is “$100”"),
        (one_row(quantity=""), "Line 2: quantity is empty."),
        (one_row().replace("buy", "hold"), "Line 2: side is “hold”"),
        (f"Title\n\n{HEADER}\n\n2026-03-16 10:00,a,X,buy,1,500,100", "Line 5: it has more cells"),
        (f'{HEADER}\n"2026-03-16 10:00,a,X,buy,1,100\n', "Line 2: its quotes do not pair up"),
        (
            one_row() + "\n2026-03-16 09:59,a,X,buy,1,100",
            "Line 3: it is earlier than the row above",
        ),
        (CLEAN.replace("note", "Quantity"), "two columns named quantity"),
        (CLEAN.replace("last_price", "ltp"), "no header row with the columns: last_price."),
        ("", "no header row"),
        (CLEAN.encode("utf-16"), "Save it as “CSV UTF-8”"),
        ("x" * 200_000, "Line 1: it is over 100,000 characters"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_cannot_be_read_stops_it_with_the_line_and_the_cause(replay, content, words):
    with pytest.raises(CommandError) as stopped:
        replay(content)
    assert words in str(stopped.value)


def test_an_option_or_the_rest_of_the_file_settles_two_meanings(replay):
    # 1 March is a Sunday, and 3 February a Tuesday.
    dated = one_row(time="01/03/2026 10:00")
    assert verdicts(replay(dated, "--dates=dmy")) == ["market_closed"]
    assert verdicts(replay(one_row(time="02/03/2026 10:00"), "--dates=mdy")) == ["allowed"]
    assert verdicts(replay(dated + "\n16/03/2026 10:00,a,X,buy,1,100"))[0] == "market_closed"
    counted = one_row(quantity="1,500", separator=";")
    assert verdicts(replay(counted, "--decimal=point")) == ["order_value_limit"]
    assert verdicts(replay(counted.replace('"100"', "99,5"))) == ["allowed"]


def test_a_local_time_that_a_clock_change_repeats_is_ambiguous(replay):
    with pytest.raises(CommandError, match="The clocks in Europe/London changed"):
        replay(one_row(time="2026-10-25 01:30"), "--set", "time_zone=Europe/London")


def test_a_switch_is_read_alike_in_the_file_and_in_set(replay):
    def confirmed(text, *options):
        return verdicts(
            replay(f"{HEADER},confirmed\n2026-03-16 10:00,a,X,buy,1,100,{text}", *options)
        )

    for yes, no in [("TRUE", "False"), ("y", "No"), ("1", "0"), ("on", "off"), ("t", "f")]:
        assert confirmed(yes) == confirmed(no, f"--set=require_confirmation={no}") == ["allowed"]
        assert confirmed(no, f"--set=require_confirmation={yes}") == ["confirmation_required"]
    with pytest.raises(CommandError, match="Write true or false"):
        confirmed("maybe")


def test_a_formula_in_the_file_stays_text(replay):
    [row] = replay(f"{HEADER},note,profit\n2026-03-16 10:00,a,X,buy,1,100,=1+1,-5.5")
    assert (row["note"], row["profit"]) == ("'=1+1", "-5.5")


@pytest.mark.slow
def test_it_holds_only_what_its_windows_need():
    replay = Replay(Limits(duplicate_window_seconds=30), Rules("USD", Decimal(2), Decimal(2)))

    def memory_after(rows):
        for n in rows:
            at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=2 * n)
            order = Order(
                f"t{n}",
                "x",
                "X",
                "buy",
                Decimal(n),
                confirmed=True,
                is_tracked=False,
                client_order_id=f"{n}",
            )
            prices = Prices(Decimal(1), Decimal(1), at, rate=Decimal(1))
            assert replay.admit(order, prices, at).refusal is None
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert memory_after(range(1, 1_000)) * 1.25 > memory_after(range(1_000, 4_000))
    finally:
        tracemalloc.stop()


def test_progress_shows_on_a_terminal_only(install):
    command = ["replay", str(EXAMPLE), "--profile", "india-equities"]
    assert "orders/s" not in install.run(*command).stderr

    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*SIBYL, *command], env=install.env, stdout=subprocess.DEVNULL, stderr=device)
    assert b"orders/s" in os.read(terminal, 10_000)
    os.close(terminal)
    os.close(device)


def test_a_value_that_contradicts_an_option_is_refused(replay):
    for content, option in [
        (one_row(time="03/13/2026 10:00"), "--dates=dmy"),
        (one_row(quantity="1,50"), "--decimal=point"),
    ]:
        with pytest.raises(CommandError, match="contradicts"):
            replay(content, option)


def test_a_zones_summer_abbreviation_is_read_all_year(replay):
    rows = replay(one_row(time="2026-07-01 10:00 BST"), "--set", "time_zone=Europe/London")
    assert verdicts(rows) == ["allowed"]
