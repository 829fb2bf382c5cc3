//! Many files as one raster. Only some of them are open at any time.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use image::RgbImage;
use parking_lot::Mutex;
use static_aabb2d_index::{StaticAABB2DIndex, StaticAABB2DIndexBuilder};

use super::member::{Member, MemberReader, ReadSettings, Survey};
use crate::codec::decode::levels::Range;
use crate::codec::decode::patch::Patch;
use crate::codec::decode::tiff::{SAMPLED_CHUNKS, SAMPLED_VALUES};
use crate::codec::decode::used_range::Subsample;
use crate::error::{Code, Result};
use crate::{Mask, Picture, Size, Span, Window, warning};

/// So many members stay open between reads. Each read under way may hold one more.
const MAX_OPEN: usize = 64;
/// The chunks at a member's top and in its middle are sampled at least, since its top may be a collar.
const MIN_SAMPLED_CHUNKS: usize = 2;
/// This stretches nothing. With no range at all, each window would be stretched by its own.
const EMPTY_RANGE: Range = Range { low: 0.0, high: 0.0 };

/// It is empty until its first reader has opened the member.
type Slot = Arc<OnceLock<Result<MemberReader>>>;

pub struct MosaicReader {
    /// Later members cover earlier ones, where they have data.
    members: Vec<Member>,
    places: StaticAABB2DIndex<f64>,
    settings: ReadSettings,
    /// All members are scaled to 8 bits by this one range, so that no edge shows between them.
    used_range: Range,
    pub chunk_size: Size,
    /// The memory that each member takes while it is open.
    member_bytes: Vec<u64>,
    /// The most memory for the members that stay open.
    capacity_bytes: u64,
    /// Each has its member's index. The one that was read longest ago comes first.
    open: Mutex<VecDeque<(usize, Slot)>>,
}

impl MosaicReader {
    /// Looks into every member once, so that one which cannot be read is refused before the work.
    pub fn open(members: &[Member], size: Size, settings: ReadSettings, spare_bytes: u64) -> Result<Self> {
        let chunks = SAMPLED_CHUNKS.div_ceil(members.len().max(1)).max(MIN_SAMPLED_CHUNKS);
        let (surveys, mut used_range) = survey(members, settings, chunks)?;
        if used_range.is_none() && surveys.iter().any(|survey| survey.bits > 8) {
            // The sampled chunks have no data, but others may.
            (_, used_range) = survey(members, settings, SAMPLED_CHUNKS)?;
        }
        let member_bytes: Vec<u64> = surveys.iter().map(|survey| survey.byte_size).collect();
        let chunk_size = surveys.iter().map(|survey| survey.chunk_size).max_by_key(|size| size.pixels());
        let mut places = StaticAABB2DIndexBuilder::new(members.len());
        for [left, top, right, bottom] in members.iter().map(|member| corners(member.place)) {
            places.add(left, top, right, bottom);
        }
        let places = places.build().map_err(|cause| Code::Internal.because(format!("{cause}; please report this")))?;

        let largest = member_bytes.iter().copied().max().unwrap_or(0);
        let in_row = |Member { place, .. }: &Member| {
            let [left, top, right, bottom] =
                corners(Window { x: 0, y: place.y, size: Size::new(size.width, settings.reach.height) });
            places.query_iter(left, top, right, bottom).take(MAX_OPEN).count()
        };
        let for_widest_row = largest.saturating_mul(members.iter().map(in_row).max().unwrap_or(0) as u64);
        Ok(Self {
            members: members.into(),
            places,
            settings,
            used_range: used_range.unwrap_or(EMPTY_RANGE),
            chunk_size: chunk_size.unwrap_or(Size::new(1, 1)),
            member_bytes,
            capacity_bytes: for_widest_row.min(spare_bytes.saturating_sub(largest)).max(largest),
            open: Mutex::default(),
        })
    }

    /// A member that has been closed may still be in the midst of a read.
    pub fn byte_size(&self) -> u64 {
        self.capacity_bytes.saturating_add(self.member_bytes.iter().copied().max().unwrap_or(0))
    }

    pub fn may_have_data(&self, window: Window) -> bool {
        !self.members_in(window).is_empty()
    }

    pub fn read(&self, window: Window) -> Result<Option<Patch>> {
        let mut picture = RgbImage::new(window.size.width, window.size.height);
        let (mut spans, mut warnings) = (Vec::new(), Vec::new());
        for index in self.members_in(window) {
            let Member { file, part, place } = &self.members[index];
            let Some(shared) = place.shared_with(window) else { continue };
            let in_file = Window { x: shared.x - place.x + part.x, y: shared.y - place.y + part.y, ..shared };
            let slot = self.slot(index);
            let reader = slot.get_or_init(|| file.open_member(self.settings, self.used_range));
            let patch = reader.as_ref().map_err(Clone::clone).and_then(|reader| reader.read(in_file));
            let Some(patch) = patch.map_err(|error| file.blame(error))? else { continue };
            for span in patch.data_area.spans() {
                let (x, y, length) = (span.x1 - in_file.x, span.y - in_file.y, span.x2 - span.x1);
                let from = bytes_of(x, y, length, shared.size);
                let to = bytes_of(shared.x + x - window.x, shared.y + y - window.y, length, window.size);
                (*picture)[to].copy_from_slice(&patch.picture.rgb()[from]);
                spans.push(Span { y: shared.y + y, x1: shared.x + x, x2: shared.x + x + length });
            }
            warning::add_new(&mut warnings, patch.warnings);
        }
        let has_data = !spans.is_empty();
        Ok(has_data.then(|| Patch {
            picture: Picture(picture),
            data_area: Mask::covering(spans.into_iter()),
            warnings,
        }))
    }

    /// The indices of the members that reach into a window, in order.
    fn members_in(&self, window: Window) -> Vec<usize> {
        let [left, top, right, bottom] = corners(window);
        let mut indices = self.places.query(left, top, right, bottom);
        indices.sort_unstable();
        indices
    }

    /// Makes room for this member by closing those that were read longest ago.
    fn slot(&self, index: usize) -> Slot {
        let mut open = self.open.lock();
        let known = open.iter().position(|(own, _)| *own == index).and_then(|position| open.remove(position));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        open.push_back((index, Arc::clone(&slot)));
        while open.len() > MAX_OPEN
            || open.iter().map(|(own, _)| self.member_bytes[*own]).sum::<u64>() > self.capacity_bytes
        {
            open.pop_front();
        }
        slot
    }
}

/// Each member's survey, and the range of values in about so many `chunks` of each. All members together keep no more
/// values than one TIFF does.
fn survey(members: &[Member], settings: ReadSettings, chunks: usize) -> Result<(Vec<Survey>, Option<Range>)> {
    let (mut surveys, mut subsample) = (Vec::<Survey>::new(), Subsample::default());
    for Member { file, .. } in members {
        let mut own = Subsample::default();
        let survey = file.survey(settings, &mut own, chunks).map_err(|error| file.blame(error))?;
        if let Some(Survey { bits, .. }) = surveys.first().filter(|first| first.bits != survey.bits) {
            let first = &members[0].file.name;
            let why = format!("{:?} does not fit {first:?}: it has {} bits, and not {bits}", file.name, survey.bits);
            return Err(Code::UnsupportedPicture.because(why));
        }
        subsample.add(&own, (SAMPLED_CHUNKS * SAMPLED_VALUES).div_ceil(members.len()));
        surveys.push(survey);
    }
    Ok((surveys, subsample.used_range()))
}

/// A window's first and last column and row.
fn corners(Window { x, y, size }: Window) -> [f64; 4] {
    [x, y, x + size.width - 1, y + size.height - 1].map(f64::from)
}

/// Where `length` pixels of one row lie among the bytes of an RGB picture.
fn bytes_of(x: u32, y: u32, length: u32, picture: Size) -> std::ops::Range<usize> {
    let start = 3 * (y as usize * picture.width as usize + x as usize);
    start..start + 3 * length as usize
}
