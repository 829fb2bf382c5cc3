//! Which gateway has a job, and when another may take it.
//!
//! Each gateway that takes a job writes a lease file of its own, with the next term in its name, and renews that file.
//! The highest lease holds. So no store needs a conditional write, and of two gateways that take a job at once, the
//! lower soon sees the other's lease and gives up.

use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use uuid::Uuid;

use super::record::Record;

/// A holder writes its lease at least so often.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// A lease that has not changed for so long has lost its holder.
pub const LAPSE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lease {
    term: u32,
    /// A job that has been handed back has no holder.
    pub holder: Option<Uuid>,
}

/// What a lease file holds.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Standing {
    /// How many gateways have died while they ran the job.
    pub crashes: u32,
    pub record: Record,
}

/// How long this gateway has seen each lease unchanged. It uses no other machine's clock, and the time for which the
/// store was away does not count, since the holder could not write then either.
#[derive(Default)]
pub struct Vigil {
    seen: HashMap<Uuid, (Lease, SystemTime, Instant)>,
    last_look: Option<Instant>,
}

impl Lease {
    pub fn first(holder: Uuid) -> Self {
        Self { term: 0, holder: Some(holder) }
    }

    pub fn next(self, holder: Option<Uuid>) -> Self {
        Self { term: self.term.saturating_add(1), holder }
    }

    pub fn parse(file_name: &str) -> Option<Self> {
        let (term, holder) = file_name.strip_prefix("lease-")?.split_once('-')?;
        let holder = if holder == "free" { None } else { Some(Uuid::try_parse(holder).ok()?) };
        Some(Self { term: term.parse().ok()?, holder })
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.holder {
            Some(holder) => write!(f, "lease-{}-{}", self.term, holder.simple()),
            None => write!(f, "lease-{}-free", self.term),
        }
    }
}

impl Vigil {
    /// Takes each job's lease and the time of its file, as one listing gives them.
    pub fn look(&mut self, leases: impl Iterator<Item = (Uuid, Lease, SystemTime)>) {
        let now = Instant::now();
        if self.last_look.replace(now).is_some_and(|last| now - last > LAPSE / 2) {
            self.seen.clear();
        }
        let with_start = |(job, lease, written)| {
            let unchanged = self.seen.get(&job).filter(|seen| (seen.0, seen.1) == (lease, written));
            (job, (lease, written, unchanged.map_or(now, |seen| seen.2)))
        };
        self.seen = leases.map(with_start).collect();
    }

    /// For how long the job's lease had been unchanged at the last look.
    pub fn silence(&self, job: Uuid) -> Duration {
        self.seen.get(&job).zip(self.last_look).map_or(Duration::ZERO, |(seen, last_look)| last_look - seen.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_read_from_its_name_and_each_outranks_the_one_before() {
        let mut lease = Lease::first(Uuid::max());
        for term in 0..30 {
            let next = lease.next((term % 3 > 0).then(|| Uuid::from_u128(100 - term)));
            assert_eq!(Lease::parse(&next.to_string()), Some(next));
            assert!(next > lease);
            lease = next;
        }
        assert_eq!(["order", "lease-1", "lease-x-free", "lease-1-x"].map(Lease::parse), [None; 4]);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_a_renewal_nor_an_outage_counts_as_silence() {
        let (job, lease, mut vigil) = (Uuid::nil(), Lease::first(Uuid::nil()), Vigil::default());
        // Each step has the seconds since the last look, the time of the file, and the silence.
        for (pause, written, silence) in [(0, 1, 0), (4, 1, 4), (4, 1, 8), (4, 2, 0), (4, 2, 4), (45, 2, 0), (4, 2, 4)]
        {
            tokio::time::advance(Duration::from_secs(pause)).await;
            vigil.look([(job, lease, SystemTime::UNIX_EPOCH + Duration::from_secs(written))].into_iter());
            assert_eq!(vigil.silence(job).as_secs(), silence);
        }
    }
}
