//! A span of wall-clock time, cut into the minutes, hours or days of a time zone.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use seggate_vision::error::{Code, Result};

/// A week of minutes.
const MAX_PERIODS: usize = 10_080;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Step {
    Minute,
    Hour,
    Day,
}

pub struct Periods {
    span: Range<Timestamp>,
    /// In rising order. Each period ends where the next starts, and the last ends with the span.
    starts: Vec<Timestamp>,
}

impl Periods {
    /// `from` and `to` are RFC 3339, or dates in `zone`, whose whole days then count. Without `to`, the last period is
    /// the one that `now` is in. Without `from`, the periods start at the midnight before their end.
    pub fn new(from: Option<&str>, to: Option<&str>, step: Step, zone: &TimeZone, now: Timestamp) -> Result<Self> {
        let out_of_range = |cause: jiff::Error| Code::BadOption.because(format!("from or to is too far off: {cause}"));
        let end = match to.map(|text| Moment::parse("to", text)).transpose()? {
            Some(Moment::Exact(end)) => Ok(end),
            Some(Moment::Day(day)) => day.tomorrow().and_then(|next| midnight(next, zone)),
            None => step.next_start(now, zone),
        };
        let end = end.map_err(out_of_range)?;
        let start = match from.map(|text| Moment::parse("from", text)).transpose()? {
            Some(Moment::Exact(start)) => Ok(start),
            Some(Moment::Day(day)) => midnight(day, zone),
            None => end
                .checked_sub(jiff::SignedDuration::from_nanos(1))
                .and_then(|last| midnight(zone.to_datetime(last).date(), zone)),
        };
        let start = start.map_err(out_of_range)?;
        if start >= end {
            return Err(Code::BadOption.because("from must be before to, which is now unless it is given"));
        }
        let (mut starts, mut next) = (Vec::new(), start);
        while next < end {
            if starts.len() == MAX_PERIODS {
                let why = format!("that is over {MAX_PERIODS} periods; bring from and to closer, or give a longer by");
                return Err(Code::BadOption.because(why));
            }
            starts.push(next);
            next = step.next_start(next, zone).map_err(out_of_range)?;
        }
        Ok(Self { span: start..end, starts })
    }

    pub fn span(&self) -> Range<Timestamp> {
        self.span.clone()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<Timestamp>> {
        let ends = self.starts.iter().skip(1).chain([&self.span.end]);
        self.starts.iter().zip(ends).map(|(&start, &end)| start..end)
    }

    pub(super) fn index_of(&self, at: Timestamp) -> Option<usize> {
        self.starts.partition_point(|&start| start <= at).checked_sub(1).filter(|_| at < self.span.end)
    }
}

impl Step {
    /// The start of the period after the one that `at` is in.
    fn next_start(self, at: Timestamp, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
        let seconds = match self {
            Self::Minute => 60,
            Self::Hour => 3600,
            Self::Day => return midnight(zone.to_datetime(at).date().tomorrow()?, zone),
        };
        let local_second = at.as_second() + i64::from(zone.to_offset(at).seconds());
        Timestamp::from_second(at.as_second() + seconds - local_second.rem_euclid(seconds))
    }
}

enum Moment {
    Exact(Timestamp),
    Day(Date),
}

impl Moment {
    fn parse(name: &str, text: &str) -> Result<Self> {
        const DATE_LENGTH: usize = "2027-01-02".len();
        let moment = match text.rsplit_once(' ') {
            _ if text.len() <= DATE_LENGTH => text.parse().map(Self::Day),
            // An offset's plus sign arrives as a space, unless the client has escaped it.
            Some((time, offset)) if time.len() > DATE_LENGTH => format!("{time}+{offset}").parse().map(Self::Exact),
            _ => text.parse().map(Self::Exact),
        };
        let expected = "a date such as 2027-01-02, or a time with its offset such as 2027-01-02T09:00:00+01:00";
        moment.map_err(|_| Code::BadOption.because(format!("{name} must be {expected}")))
    }
}

pub fn midnight(day: Date, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    zone.to_timestamp(day.at(0, 0, 0, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

    fn periods(zone: &str, from: Option<&str>, to: Option<&str>, step: Step) -> Result<Vec<String>> {
        let now = "2027-01-02T01:10:00Z".parse().unwrap();
        let periods = Periods::new(from, to, step, &TimeZone::posix(zone).unwrap(), now)?;
        Ok(periods.iter().map(|period| format!("{} {}", period.start, period.end)).collect())
    }

    #[test]
    fn the_default_is_today_so_far() {
        let today = periods(BERLIN, None, None, Step::Hour).unwrap();
        assert_eq!((today.len(), &*today[0]), (3, "2027-01-01T23:00:00Z 2027-01-02T00:00:00Z"));
    }

    #[test]
    fn a_day_on_which_the_clocks_change_has_23_or_25_hours() {
        for (day, hours) in [("2026-03-29", 23), ("2026-10-25", 25), ("2026-10-26", 24)] {
            assert_eq!(periods(BERLIN, Some(day), Some(day), Step::Hour).unwrap().len(), hours);
            assert_eq!(periods(BERLIN, None, Some(day), Step::Day).unwrap().len(), 1);
        }
    }

    #[test]
    fn hours_are_local_and_a_plus_may_arrive_as_a_space() {
        let hours = periods("IST-5:30", Some("2027-01-02T05:45:00 05:30"), None, Step::Hour).unwrap();
        assert_eq!(hours, ["2027-01-02T00:15:00Z 2027-01-02T00:30:00Z", "2027-01-02T00:30:00Z 2027-01-02T01:30:00Z"]);
    }

    #[test]
    fn an_unclear_or_endless_span_is_refused() {
        for (from, to) in [
            ("2027-01-01T10:00:00", "2027-01-02"),
            ("yesterday", "2027-01-02"),
            ("2027-01-03", "2027-01-02"),
            ("2026-01-01", "2027-01-02"),
            ("9999-12-30", "9999-12-31"),
        ] {
            assert_eq!(periods(BERLIN, Some(from), Some(to), Step::Minute).unwrap_err().code, Code::BadOption);
        }
    }
}
