//! A file as text in JSON: base64 in each of the forms that clients send.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use seggate_vision::error::{Code, Result};

const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Reads base64 that may be in a data URL, wrapped in lines, URL-safe or unpadded. Any other text gives `None`.
pub fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let symbols = without_data_url(text.trim_ascii_start())?.iter().filter(|byte| !byte.is_ascii_whitespace());
    let standard = symbols.map(|&symbol| match symbol {
        b'-' => b'+',
        b'_' => b'/',
        _ => symbol,
    });
    ANY_PADDING.decode(standard.collect::<Vec<u8>>()).ok()
}

/// As [`decode`], for text that must be a picture.
pub fn picture(text: &[u8]) -> Result<Vec<u8>> {
    decode(text).ok_or_else(|| Code::BadRequest.because("an image must be a picture file as base64, or a data URL"))
}

/// A data URL starts as `data:image/png;base64,` does. Its media type is ignored, as a file's name is.
fn without_data_url(text: &[u8]) -> Option<&[u8]> {
    if !text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"data:")) {
        return Some(text);
    }
    let comma = memchr::memchr(b',', text)?;
    let encoding = text[..comma].rsplit(|&byte| byte == b';').next()?;
    encoding.trim_ascii().eq_ignore_ascii_case(b"base64").then(|| &text[comma + 1..])
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD};

    use super::*;

    #[test]
    fn every_form_gives_the_bytes_back() {
        let mut rng = fastrand::Rng::with_seed(31);
        for _ in 0..500 {
            let bytes: Vec<u8> = (0..rng.usize(..100)).map(|_| rng.u8(..)).collect();
            let engine = rng.choice([BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD]);
            let text = engine.unwrap().encode(&bytes);
            let lines: Vec<&[u8]> = text.as_bytes().chunks(rng.usize(1..80)).collect();
            let prefix = rng.choice(["", "data:image/png;base64,", " DATA:;charset=utf-8;BASE64,"]).unwrap();
            assert_eq!(decode(&[prefix.as_bytes(), &lines.join(&b"\r\n"[..])].concat()), Some(bytes));
        }
    }

    #[test]
    fn other_text_is_not_read() {
        for text in ["data:", "data:image/png,AAAA", "data:image/png;base64", "photo.jpg", "A", "AA==AA=="] {
            assert_eq!(decode(text.as_bytes()), None, "{text}");
        }
    }
}
