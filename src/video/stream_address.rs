//! The address of a live stream, which often holds a password. Only ffmpeg is given the password, and not as an
//! argument.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::percent_decode_str;
use seggate_vision::error::{Code, Result};

const RTSP_SCHEMES: [&str; 2] = ["rtsp://", "rtsps://"];
const MJPEG_SCHEMES: [&str; 2] = ["http://", "https://"];
/// The parameters with which cameras and recorders choose a stream. Any other may be a secret.
const PUBLIC_PARAMETERS: [&str; 15] = [
    "cam",
    "camera",
    "ch",
    "chid",
    "channel",
    "chn",
    "inst",
    "line",
    "profile",
    "resolution",
    "stream",
    "streamid",
    "streamprofile",
    "streamtype",
    "subtype",
];
/// The longest value of a public parameter that is shown. A longer one may be a secret.
const MAX_PUBLIC_VALUE: usize = 12;
/// ffmpeg cuts a longer address short.
const MAX_ADDRESS_BYTES: usize = 2000;

/// A stream's address. The type has no `Debug`, and its `Display` leaves the secrets out.
#[derive(Clone)]
pub struct StreamAddress {
    scheme: &'static str,
    /// The user and the password, with the `@` after them; or nothing.
    login: String,
    /// The host, the path and the query.
    place: String,
    /// Tells apart addresses that differ only in their secrets.
    number: Option<usize>,
}

impl StreamAddress {
    /// Gives `None` for text that is no RTSP address. An HTTP address may just as well name a file.
    pub fn recognise(text: &str) -> Option<Self> {
        Self::with_scheme(RTSP_SCHEMES, text)
    }

    /// For text that is known to mean a camera, so that an HTTP address names an MJPEG stream. A refusal never shows the
    /// text.
    pub fn for_camera(text: &str) -> Result<Self> {
        let text = text.trim();
        let address = Self::recognise(text).or_else(|| Self::with_scheme(MJPEG_SCHEMES, text));
        let address = address.filter(|address| !address.place.is_empty() && !address.place.starts_with('/'));
        let malformed = "a camera's address must start with rtsp://, rtsps://, http:// or https://, and name a host";
        let address = address.ok_or_else(|| Code::StreamFailed.because(malformed))?;
        address.with_secrets().map(|_| address)
    }

    /// The text is not parsed as a URL, because a parser takes a part of a password with `#` or `/` in it for the host.
    fn with_scheme(schemes: [&'static str; 2], text: &str) -> Option<Self> {
        let has = |scheme: &&str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
        let scheme = schemes.into_iter().find(has)?;
        let rest = &text[scheme.len()..];
        let (login, place) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        Some(Self { scheme, login: login.into(), place: place.into(), number: None })
    }

    /// Numbers the addresses that would be shown alike, in their order.
    pub fn tell_apart(addresses: &mut [Self]) {
        let mut alike: HashMap<String, Vec<&mut Self>> = HashMap::new();
        for address in addresses {
            alike.entry(address.to_string()).or_default().push(address);
        }
        for group in alike.into_values().filter(|group| group.len() > 1) {
            group.into_iter().zip(1..).for_each(|(address, number)| address.number = Some(number));
        }
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.scheme.ends_with("s://")
    }

    pub(super) fn is_mjpeg(&self) -> bool {
        MJPEG_SCHEMES.contains(&self.scheme)
    }

    pub(super) fn with_secrets(&self) -> Result<String> {
        let refuse = |why: &str| Err(Code::StreamFailed.because(why));
        let address = format!("{}{}{}", self.scheme, self.login, self.place);
        if self.login.contains(['/', '?', '#']) {
            return refuse("in a password, write / as %2F, ? as %3F and # as %23; after the host, write @ as %40");
        }
        if address.len() > MAX_ADDRESS_BYTES || address.contains(char::is_control) {
            return refuse(&format!("an address is one line of at most {MAX_ADDRESS_BYTES} bytes"));
        }
        Ok(address)
    }

    /// The host and the path, and then the parameters. Some cameras take those in the path, their password included.
    fn split_place(&self) -> (&str, &str) {
        // With a parameter before the last `@`, what follows that may be the rest of a password, and not a host.
        let is_unclear = self.login.split_once(['/', '?']).is_some_and(|(_, rest)| rest.contains('='));
        let end = if is_unclear { Some(0) } else { self.place.find(['?', '=', '&', ';']) };
        self.place.split_at(end.unwrap_or(self.place.len()))
    }

    /// All that may be shown of the address after the scheme, such as `192.168.1.9/live?channel=2`.
    fn public_place(&self) -> String {
        let (path, parameters) = self.split_place();
        let is_public = |parameter: &&str| {
            let Some((name, value)) = parameter.split_once('=') else { return false };
            let is_plain =
                value.len() <= MAX_PUBLIC_VALUE && value.chars().all(|letter| letter.is_ascii_alphanumeric());
            is_plain && PUBLIC_PARAMETERS.iter().any(|public| public.eq_ignore_ascii_case(name))
        };
        let public: Vec<&str> = parameters.split(['?', '&', ';', '_']).filter(is_public).collect();
        let query = if public.is_empty() { String::new() } else { format!("?{}", public.join("&")) };
        let number = self.number.map_or_else(String::new, |number| format!("#{number}"));
        format!("{path}{query}{number}")
    }

    /// A name for the stream's files, such as `192-168-1-9-live-channel-2`.
    pub fn stem(&self) -> String {
        let place = self.public_place();
        let words = place.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let stem = words.collect::<Vec<_>>().join("-");
        // The end tells the cameras of one recorder apart.
        stem[stem.len().saturating_sub(100)..].trim_start_matches('-').into()
    }

    /// A message of ffmpeg's, made fit for a log.
    pub(super) fn without_secrets(&self, message: &str) -> String {
        let (_, parameters) = self.split_place();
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
                "rtsp://cam:554/gate;user=admin_password=XYZ.sdp".into(),
            ] {
                let address = StreamAddress::recognise(&text).unwrap();
                assert_eq!([address.to_string(), address.stem()], ["rtsp://cam:554/gate", "cam-554-gate"]);
                assert_eq!(address.without_secrets(&format!("{text} gave 401")), "the stream gave 401");
            }
            let in_query = StreamAddress::recognise(&format!("rtsp://cam/gate?password={password}")).unwrap();
            assert!(!format!("{in_query} {}", in_query.stem()).contains("XYZ"), "{in_query}");
        }
        assert!(
            ["clip.mp4", "rtsp", "http://cam", "ééééé"].iter().all(|text| StreamAddress::recognise(text).is_none())
        );
    }

    #[test]
    fn cameras_differ_by_their_channels_or_else_by_a_number() {
        let places = ["?channel=1&key=XYZ", "?channel=2", "?token=XYZ1", "?token=XYZ2", ";pass=XYZ_channel=3_x=1"];
        let mut addresses = places.map(|place| StreamAddress::recognise(&format!("rtsp://a:XYZ@nvr/{place}")).unwrap());
        StreamAddress::tell_apart(&mut addresses);
        let shown = ["?channel=1", "?channel=2", "#1", "#2", "?channel=3"].map(|end| format!("rtsp://nvr/{end}"));
        assert_eq!(addresses.each_ref().map(ToString::to_string), shown);
        let stems = ["nvr-channel-1", "nvr-channel-2", "nvr-1", "nvr-2", "nvr-channel-3"];
        assert_eq!(addresses.each_ref().map(StreamAddress::stem), stems);
    }
}
