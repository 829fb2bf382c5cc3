//! One HTML page on which a person can check a redaction. It has nothing of the originals, and runs no script.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use seggate_engine::options::Options;
use seggate_engine::pipeline::Segmentation;
use seggate_vision::codec::{self, Encoding};
use seggate_vision::error::Result;
use seggate_vision::{Drawing, Instance, Picture};
use v_htmlescape::escape_fmt;

/// The page has only so many of the most doubtful, which makes it about 30 MB long at most.
const MAX_CARDS: usize = 500;
const THUMBNAIL_SIDE: u32 = 720;
const HEAD: &str = "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
    <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\
    <title>seggate redact</title>";

/// Why a result needs a look, from the least reason to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// So many percent of the hidden boxes' area are those of objects that the model barely saw.
    Faint(u8),
    /// Something is hidden in this frame only because the model saw it in others.
    Gaps,
    /// An earlier run made it, so there is no picture of it.
    Skipped,
    NothingFound,
    Warned,
    Failed,
}

/// One picture, page or frame.
pub struct Card {
    pub doubt: Doubt,
    pub title: String,
    pub note: String,
    pub jpeg: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Report {
    /// The most doubtful comes first, and of equals the earlier.
    cards: BTreeMap<(Reverse<Doubt>, u64), Card>,
    count: u64,
}

impl Card {
    /// It has no picture yet.
    pub fn new(title: String, found: &Segmentation) -> Self {
        let usual_conf = Options::default().conf;
        let faint = found.instances.iter().filter(|instance| instance.confidence <= usual_conf);
        let area = |instance: &Instance| instance.rect.area();
        let faint_share = faint.clone().map(area).sum::<f32>() / found.instances.iter().map(area).sum::<f32>();
        let counts = format!("{} hidden, of which the model barely saw {}", found.instances.len(), faint.count());
        let (doubt, note) = match found.warnings.first() {
            Some(warning) => (Doubt::Warned, format!("{counts}; {}", warning.message)),
            // An empty frame is nothing unusual in a video.
            None if found.instances.is_empty() && found.tracks().is_none() => {
                (Doubt::NothingFound, "nothing was found".into())
            }
            None => (Doubt::Faint((100.0 * faint_share) as u8), counts),
        };
        Self { doubt, title, note, jpeg: None }
    }

    pub fn text(doubt: Doubt, title: String, note: String) -> Self {
        Self { doubt, title, note, jpeg: None }
    }

    /// `hidden` has been painted over.
    pub fn showing(self, hidden: &Picture, found: &Segmentation) -> Result<Self> {
        let thumbnail = Drawing::from(hidden.clone()).shrunk_to(THUMBNAIL_SIDE);
        Ok(Self { jpeg: Some(codec::encode(thumbnail, Encoding::Jpeg(75), found.icc_profile.as_deref())?), ..self })
    }

    fn html(&self) -> String {
        let image = |jpeg| format!("<img alt='' src='data:image/jpeg;base64,{}'>", BASE64_STANDARD.encode(jpeg));
        let class = if self.doubt >= Doubt::NothingFound { " class=alert" } else { "" };
        let (title, note) = (escape_fmt(&self.title), escape_fmt(&self.note));
        let image = self.jpeg.as_ref().map(image).unwrap_or_default();
        format!("<figure{class}>{image}<figcaption><b>{title}</b><br>{note}</figcaption></figure>")
    }
}

impl Extend<Card> for Report {
    fn extend<Cards: IntoIterator<Item = Card>>(&mut self, cards: Cards) {
        for card in cards {
            self.count += 1;
            self.cards.insert((Reverse(card.doubt), self.count), card);
            if self.cards.len() > MAX_CARDS {
                self.cards.pop_last();
            }
        }
    }
}

impl Report {
    pub fn append(&mut self, other: Self) {
        self.count += other.count - other.cards.len() as u64;
        self.extend(other.cards.into_values());
    }

    pub fn html(&self) -> String {
        let left_out = match self.count - self.cards.len() as u64 {
            0 => String::new(),
            count => format!(" The {count} least doubtful are not shown."),
        };
        format!(
            "{HEAD}<style>{}</style><h1>Check these before you publish them</h1>\
            <p>A model misses things, and cannot tell which. The most doubtful results come first, and a video has one \
            frame for each second.{left_out}<main>{}</main>",
            include_str!("report.css"),
            self.cards.values().map(Card::html).collect::<String>()
        )
    }
}
