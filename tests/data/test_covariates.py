import numpy as np
import pandas as pd
import pytest

from latent_tensor.data.covariates import find_cells
from latent_tensor.data.dates import as_times
from latent_tensor.data.periods import period_starts

TIMES = pd.Series(pd.to_datetime(["2023-01-02 00:30", "2024-03-31 15:04", "1999-12-05 12:00"]))
DAYS = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y%m%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%d-%m-%Y|%m/%d/%y|%d.%m.%y"
NAMED = "%d %B %Y|%B %d, %Y|%d-%b-%y|%A, %d %b %Y|%d. %m. %Y|%b. %d %Y|%a %d/%m/%Y"
CLOCKS = (
    "%Y-%m-%dT%H:%M:%SZ|%Y-%m-%d %H:%M:%S.%f+05:30|%m/%d/%Y %I:%M %p|%d/%m/%Y, %H:%M|"
    "%a %b %d %H:%M:%S +0000 %Y|%a, %d %b %Y %H:%M:%S -0500 (EST)|%B %d, %Y at %I:%M%p PDT"
)


def read(values):
    return as_times(pd.Series(values), "The column")


def cells(n, **covariates):
    return find_cells(pd.RangeIndex(n), None, np.ones(n, bool), **covariates)


@pytest.mark.parametrize("form", f"{DAYS}|{NAMED}|{CLOCKS}".split("|"))
def test_dates_are_read_however_they_are_written(form):
    expected = TIMES.to_numpy().astype("M8[h]" if "%M" in form else "M8[D]")
    times = read([*TIMES.dt.strftime(form), " ", "N/A", None])
    assert np.array_equal(times[:3], expected) and np.isnat(times[3:]).all()


def test_typed_times_and_unix_times_are_dates():
    seconds = TIMES.to_numpy().astype("M8[s]").astype(np.int64)
    zoned = TIMES.dt.tz_localize("Asia/Tokyo")
    for given in zoned, TIMES.dt.to_period("h"), TIMES.astype(object), seconds, seconds * 1000:
        assert np.array_equal(read(given), TIMES.to_numpy().astype("M8[h]"))


def test_months_and_quarters_begin_on_their_first_day():
    assert set(read(["2024-04", "April 2024", "04/2024", "2024Q2", "2024-Q2"]).astype(str)) == {
        "2024-04-01T00"
    }


def test_a_spreadsheets_day_numbers_are_dates_only_under_that_name():
    serials = pd.Series(["45382.5", ""])
    assert as_times(serials, "The column 'Date'").astype(str).tolist() == ["2024-03-31T12", "NaT"]
    assert as_times(serials, "The column 'step'")[0] == 45382.5


def test_years_stay_numbers():
    table = cells(4, time=["1999", " 2001", "", "1999.0"]).table
    assert table["period"].tolist() == [1999, 2001] and table["period"].dtype.kind == "i"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous: '01/02/2024' may have the day or the month"),
        (["13/02/2024", "02/13/2024"], "no one order of day and month"),
        (["24-03-15"], "which is the year"),
        (["2024-02-30"], "'2024-02-30', which is no date"),
        (["2024-02-03", "soon"], "'soon', which is no date"),
        (["March 5"], "no date with a year"),
        (["Mar-24"], "no date with a year"),
        (["12:30"], "no date with a year"),
        ([1.0, np.inf], "infinite"),
    ],
)
def test_unclear_dates_are_errors_that_name_the_cause(values, cause):
    with pytest.raises(ValueError, match=cause):
        read(values)


@pytest.mark.parametrize(
    ("period", "alias"), [("day", "D"), ("week", "W"), ("month", "M"), ("Quarter", "Q")]
)
def test_periods_start_where_those_of_pandas_do(period, alias):
    times = np.random.default_rng(0).integers(-(10**5), 10**6, 300).astype("M8[h]")
    expected = pd.DatetimeIndex(times).to_period(alias).start_time
    assert np.array_equal(period_starts(times, period, 60)[0], expected)


def test_the_automatic_period_suits_the_span_and_ignores_a_stray_date():
    def chosen(n, step, stray=()):
        dates = [*pd.date_range("2020-01-01", periods=n, freq=step), *stray]
        return cells(len(dates), time=dates).period

    assert chosen(3000, "min") == "hour"
    assert chosen(3000, "8h") == chosen(3000, "8h", [pd.Timestamp("1970")]) == "month"
    assert chosen(3000, "D") == "quarter"
    assert chosen(10, "MS") == "month"
    assert cells(4000, time=np.arange(4000) % 200 + 1800).period == 5


def test_labels_that_differ_in_case_or_spacing_are_one_group():
    found = cells(8, by=["Left", "left. ", "Left", "NA", " ", None, "10", "9"])
    assert found.table["group"].tolist() == ["9", "10", "Left", "NA"]
    assert found.cells.tolist() == [2, 2, 2, 3, 1, 0] and found.missing == {"by": 2}


def test_ordered_categories_keep_their_order():
    by = pd.Categorical(["high", "low", None], ["low", "unused", "high"], ordered=True)
    assert cells(3, by=by).table["group"].tolist() == ["low", "high"]


def test_a_series_is_aligned_by_its_index():
    assert cells(3, by=pd.Series(list("abbc"), [2, 0, 1, 7])).cells.tolist() == [1, 1, 0]
    with pytest.raises(ValueError, match="each document's label"):
        cells(3, by=pd.Series(list("abb"), [0, 1, 7]))


@pytest.mark.parametrize(
    ("covariates", "cause"),
    [
        ({"by": np.arange(100) % 90}, "90 different values in 100 documents"),
        ({"by": ["party", "sex"]}, "2 values for 100 documents"),
        ({"by": "party"}, "no columns"),
        ({"by": [["a"]] * 100}, "not a list"),
        ({"time": [""] * 100}, "No document has"),
        ({"time": range(100), "period": "month"}, "times are numbers"),
        ({"time": ["2024-01-01"] * 100, "period": 3}, "one of hour"),
    ],
)
def test_unusable_covariates_are_refused(covariates, cause):
    with pytest.raises(ValueError, match=cause):
        cells(100, **covariates)
