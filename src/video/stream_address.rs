//! The address of a live stream, which often holds a password. Only ffmpeg is given that.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::error::{Code, Result};

const SCHEMES: [&str; 2] = ["rtsp://", "rtsps://"];

/// It has no `Debug`, and its `Display` leaves the secrets out.
#[derive(Clone)]
pub struct StreamAddress {
    scheme: &'static str,
    /// The user and the password, with the `@` after them; or nothing.
    login: String,
    /// The host, the path and the query.
    place: String,
}

impl StreamAddress {
    /// Gives `None` for text that is no such address. It is not parsed as a URL, because a parser takes a part of a
    /// password with `#` or `/` in it for the host.
    pub fn recognise(text: &str) -> Option<Self> {
        let has = |scheme: &&str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
        let scheme = SCHEMES.into_iter().find(has)?;
        let rest = &text[scheme.len()..];
        let (login, place) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        Some(Self { scheme, login: login.into(), place: place.into() })
    }

    pub(super) fn with_secrets(&self) -> Result<String> {
        if self.login.contains(['/', '?', '#']) {
            return Err(Code::StreamFailed.because("in a password, write / as %2F, ? as %3F and # as %23"));
        }
        Ok(format!("{}{}{}", self.scheme, self.login, self.place))
    }

    /// Some cameras take their password as a parameter, even in the path.
    fn public_place(&self) -> &str {
        self.place.split(['?', '=', '&', ';']).next().unwrap_or_default()
    }

    /// A name for its files, such as `192-168-1-9-554-gate`.
    pub fn stem(&self) -> String {
        let words = self.public_place().split(|letter: char| !letter.is_ascii_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").chars().take(100).collect()
    }

    /// A message of ffmpeg's, made fit for a log.
    pub(super) fn without_secrets(&self, message: &str) -> String {
        let parameters = &self.place[self.public_place().len()..];
        let password = self.login.trim_end_matches('@').split_once(':').map_or("", |(_, password)| password);
        let decoded = percent_decode_str(password).decode_utf8_lossy();
        let secrets = [&self.login, parameters, password, &decoded].into_iter().filter(|secret| !secret.is_empty());
        let message = secrets.fold(message.to_owned(), |message, secret| message.replace(secret, "***"));
        // ffmpeg may also have cut the address short, or put it together anew.
        let words = message.split(' ').map(|word| if word.contains("://") { "the stream" } else { word });
        words.collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for StreamAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.scheme, self.public_place())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_a_password_is_shown() {
        let mut rng = fastrand::Rng::with_seed(52);
        for _ in 0..1000 {
            let odd: String =
                (0..rng.usize(..4)).map(|_| rng.choice(['@', '#', '/', '?', ':', '%', 'é']).unwrap()).collect();
            let password = format!("XYZ{odd}XYZ");
            for text in [
                format!("rtsp://admin:{password}@cam:554/gate"),
                "RTSP://cam:554/gate?user=admin&password=XYZ".into(),
                "rtsp://cam:554/gate;user=admin_password=XYZ_channel=1.sdp".into(),
            ] {
                let address = StreamAddress::recognise(&text).unwrap();
                assert_eq!([address.to_string(), address.stem()], ["rtsp://cam:554/gate", "cam-554-gate"]);
                assert_eq!(address.without_secrets(&format!("{text} gave 401")), "the stream gave 401");
            }
        }
        assert!(
            ["clip.mp4", "rtsp", "http://cam", "ééééé"].iter().all(|text| StreamAddress::recognise(text).is_none())
        );
    }
}
