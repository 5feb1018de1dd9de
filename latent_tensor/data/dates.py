"""Read a column of dates, or of numbers that stand for times, as people write them."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "-", "--", "?", "."]
NUMBER = r"^[+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?$"
CLOCK = (
    r"^(?P<before>|.*?(?:\dt|[ ,_]))(?:at )?(?P<hour>\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)?"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?:z\b|utc|gmt|[a-z]{1,2}[sde]t\b)? ?(?:[+-]\d\d:?(?:\d\d)?)?"
    r"(?: ?\([a-z ]+\))?(?P<after>.*)$"
)
YEAR_LAST = r"^(?:[a-z]+\.?,? )?(\d\d?) ?([-/. ]) ?(\d\d?) ?[-/. ] ?(\d{4}|\d\d)$"
# Without a year, the parser would supply one of its own.
HAS_YEAR = r"\d{4}|\d.*[-/ ,']\d\d$"
# Whole numbers in these ranges are Unix times, from 1973 to 2099.
UNIX_UNITS = {"s": (1e8, 4.1e9), "ms": (1e11, 4.1e12)}
# A spreadsheet counts days from its epoch; these are the years 1927 to 2099.
SHEET_EPOCH, SHEET_DAYS = np.datetime64("1899-12-30T00"), (10_000, 73_050)
FIRST_SHORT_YEAR = 69  # as in POSIX: 69 is 1969, and 68 is 2068
ADVICE = "Write dates as 2024-03-31, or convert them with pandas.to_datetime."


def as_times(values: pd.Series, name: str) -> np.ndarray:
    """Local clock times as datetime64[h], or else floats. Missing ones are NaT or NaN."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    if values.dtype.kind == "M":
        return pd.DatetimeIndex(values).tz_localize(None).to_numpy().astype("M8[h]")
    if values.dtype.kind in "iuf":
        return _from_numbers(values.to_numpy(float, na_value=np.nan), name)
    texts = pc.utf8_lower(pa.array(values.astype("string"), pa.large_string()).fill_null(""))
    texts = pc.utf8_trim(pc.replace_substring_regex(texts, r"[\s\pZ]+", " "), " '")
    given = ~np.asarray(pc.is_in(texts, pa.array(MISSING, texts.type)))
    texts = texts.filter(pa.array(given))
    if pc.all(pc.match_substring_regex(texts, NUMBER), min_count=0).as_py():
        found = _from_numbers(np.asarray(texts.cast(pa.float64())), name)
    else:
        found = _from_texts(pd.Series(pd.arrays.ArrowExtensionArray(texts)), name)
    times = np.full(len(values), "nan" if found.dtype.kind == "f" else "NaT", found.dtype)
    times[given] = found
    return times


def _from_numbers(numbers: np.ndarray, name: str) -> np.ndarray:
    known = numbers[~np.isnan(numbers)]
    if not np.isfinite(known).all():
        raise ValueError(f"{name} holds an infinite number, which is not a time.")
    if not len(known):
        return numbers
    if known.min() >= 1000_01_01 and known.max() <= 2999_12_31 and not (known % 1).any():
        return _parse(pd.Series(numbers).astype("Int64").astype("string"), name, "%Y%m%d")
    for unit, (least, most) in UNIX_UNITS.items():
        if least <= known.min() and known.max() <= most:
            return numbers.astype(f"M8[{unit}]").astype("M8[h]")
    if "date" in name.lower() and SHEET_DAYS[0] <= known.min() and known.max() <= SHEET_DAYS[1]:
        return SHEET_EPOCH + np.round(numbers * 24, 3).astype("m8[h]")
    return numbers


def _from_texts(texts: pd.Series, name: str) -> np.ndarray:
    """Clocks are cut off first: the days that remain are few, and each is parsed once."""
    parts = texts.str.extract(CLOCK)
    hours = parts["hour"].fillna("0").astype(int).to_numpy()
    half = parts["half"].fillna("").to_numpy(object)
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "p"))
    days = parts["before"].str.replace(r"(\d)t$", r"\1", regex=True) + " " + parts["after"]
    codes, distinct = pd.factorize(days.fillna(texts))
    spelled = pd.Series(distinct.to_numpy(object)).str.replace(r" +", " ", regex=True)
    spelled = _year_first(spelled.str.strip(" ,._"), name)
    if not (dated := spelled.str.contains(HAS_YEAR)).all():
        example = texts.iloc[np.argmax(~dated.to_numpy(bool)[codes])]
        raise ValueError(f"{name} holds {example[:40]!r}, which is no date with a year. {ADVICE}")
    return _parse(spelled, name, "mixed")[codes] + hours.astype("m8[h]")


def _year_first(days: pd.Series, name: str) -> pd.Series:
    """Rewrite dates such as 31/03/2024, in the one order of day and month that suits them all."""
    parts = days.str.extract(YEAR_LAST).dropna()
    if parts.empty:
        return days
    first, second, year = (parts[column].astype(int) for column in (0, 2, 3))
    short = parts[3].str.len() == 2
    if (unclear := short & (parts[1] == "-") & (second <= 12)).any():
        raise ValueError(f"{name} holds {days[unclear.idxmax()]!r}: which is the year? {ADVICE}")
    day_first, month_first = first > 12, second > 12
    if day_first.any() and month_first.any():
        examples = dict.fromkeys(repr(days[kind.idxmax()]) for kind in (day_first, month_first))
        raise ValueError(
            f"{name} holds {' and '.join(examples)}, which no one order of day and month fits. "
            + ADVICE
        )
    if not (day_first.any() or month_first.any()) and (first != second).any():
        raise ValueError(
            f"{name} is ambiguous: {days[(first != second).idxmax()]!r} may have the day or the "
            f"month first, and no other date settles it. {ADVICE}"
        )
    day, month = (first, second) if day_first.any() else (second, first)
    year = year.where(~short, year + np.where(year < FIRST_SHORT_YEAR, 2000, 1900))
    rewritten = [f"{y:04}-{m:02}-{d:02}" for y, m, d in zip(year, month, day, strict=True)]
    return pd.Series(rewritten, parts.index).reindex(days.index).fillna(days)


def _parse(texts: pd.Series, name: str, format: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts, errors="coerce", format=format, utc=True)
    if (failed := dates.isna() & texts.notna()).any():
        raise ValueError(f"{name} holds {texts[failed].iloc[0][:40]!r}, which is no date. {ADVICE}")
    return dates.dt.tz_localize(None).to_numpy().astype("M8[h]")
