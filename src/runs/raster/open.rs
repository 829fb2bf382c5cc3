//! Opens what a raster is made of: one file, the files of a mosaic, or those that a VRT names.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc;

use futures_util::{StreamExt, TryStreamExt, stream};
use seggate_engine::pipeline::{Limits, RasterFiles};
use seggate_engine::tasks::blocking;
use seggate_vision::codec::{Member, MemberFile, OpenFiles};
use seggate_vision::error::{Code, Error, Result, unreadable};
use seggate_vision::geo::Georeference;
use seggate_vision::mosaic::{Area, Footprint, Grid, Outlines, Vrt, VrtBands, VrtSource};
use seggate_vision::text::decode_text;
use seggate_vision::{Size, Window};
use tokio::runtime::Handle;

use crate::storage::{FoundFile, Location};

const OPENED_AT_ONCE: usize = 8;
/// Each member keeps about a kilobyte in memory for the whole run.
const MAX_MEMBERS: usize = 100_000;
/// GDAL's name for `s3://`.
const GDAL_BUCKET_PREFIX: &str = "/vsis3/";

pub struct Opener<'a> {
    pub limits: Limits,
    /// With `None`, the whole raster is wanted.
    pub area: Option<&'a Outlines>,
}

pub fn is_vrt(file: &Location) -> bool {
    file.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("vrt"))
}

impl Opener<'_> {
    /// One picture of one page, with the files beside it that place it and mask it. Messages call it `name`.
    pub async fn file(&self, location: &Location, name: String) -> Result<RasterFiles> {
        let (file, georeference) = open_member(location.clone(), name.clone(), self.limits).await?;
        let (whole, area) = (Window::whole(file.size), self.area_on(georeference.as_ref(), file.size)?);
        Ok(RasterFiles::new(
            &name,
            whole.size,
            georeference,
            vec![Member { file: file.into(), part: whole, place: whole }],
            area,
        ))
    }

    /// Where the `files` overlap, the later one shows.
    pub async fn mosaic(&self, files: &[FoundFile], name: &str) -> Result<RasterFiles> {
        check_count(files.len())?;
        let open = async |found: &FoundFile| {
            let name = found.file_id();
            found.place().map_err(|error| named(&name, error))?;
            let opened = open_member(found.location.clone(), name.clone(), self.limits).await;
            let (file, georeference) = opened.map_err(|error| named(&name, error))?;
            let unplaced = || Code::UnsupportedPicture.because("it has no georeferencing, so no place in the mosaic");
            let georeference = georeference.ok_or_else(|| file.blame(unplaced()))?;
            Ok::<_, Error>((Footprint { name, size: file.size, georeference }, file))
        };
        let opened = stream::iter(files).map(open).buffered(OPENED_AT_ONCE);
        let (footprints, files): (Vec<_>, Vec<_>) = opened.try_collect().await?;
        let Grid { size, georeference, places } = Grid::holding(&footprints)?;
        let member =
            |(file, place): (MemberFile, Window)| Member { part: Window::whole(file.size), file: file.into(), place };
        let area = self.area_on(Some(&georeference), size)?;
        Ok(RasterFiles::new(name, size, Some(georeference), files.into_iter().zip(places).map(member).collect(), area))
    }

    /// This opens whatever files the VRT names, so it is only for a path that the user has given to a command.
    pub async fn vrt(&self, location: &Location, name: &str) -> Result<RasterFiles> {
        let file = location.open().await.map_err(unreadable)?;
        self.limits.check_body(file.length())?;
        let read = move || {
            let text = decode_text(&file.range(0, file.length()).map_err(unreadable)?);
            Vrt::read(&text.map_err(|why| Code::DamagedPicture.because(format!("the VRT cannot be read: {why}")))?)
        };
        let Vrt { size, georeference, mut sources, bands } = blocking(read).await??;
        let area = self.area_on(georeference.as_ref(), size)?;
        sources.retain(|source| area.as_ref().is_none_or(|area| area.reaches_into(source.place)));
        check_count(sources.len())?;
        let open = async |source: VrtSource| {
            self.vrt_member(location, &source, bands).await.map_err(|error| named(&source.path, error))
        };
        let members = stream::iter(sources).map(open).buffered(OPENED_AT_ONCE).try_collect().await?;
        Ok(RasterFiles::new(name, size, georeference, members, area))
    }

    async fn vrt_member(&self, vrt: &Location, source: &VrtSource, bands: VrtBands) -> Result<Member> {
        let location = source_location(vrt, source)?;
        if is_vrt(&location) {
            return Err(
                Code::UnsupportedPicture.because("a VRT may not name another; build one VRT of all the pictures")
            );
        }
        let (file, _) = open_member(location, source.path.clone(), self.limits).await?;
        bands.check(file.bands)?;
        if source.part.shared_with(Window::whole(file.size)) != Some(source.part) {
            return Err(Code::DamagedPicture.because("the file is smaller than the VRT says; build the VRT again"));
        }
        Ok(Member { file: file.with_no_data(source.no_data).into(), part: source.part, place: source.place })
    }

    fn area_on(&self, map: Option<&Georeference>, size: Size) -> Result<Option<Area>> {
        let unplaced = || Code::BadOption.because("--area is for maps, and this picture has no georeferencing");
        self.area.map(|outlines| outlines.on(map.ok_or_else(unplaced)?, size)).transpose()
    }
}

/// The file is closed again at once.
async fn open_member(location: Location, name: String, limits: Limits) -> Result<(MemberFile, Option<Georeference>)> {
    let picture = location.open().await.map_err(unreadable)?;
    let sidecars = location.sidecars().await.map_err(unreadable)?;
    let (runtime, has_mask) = (Handle::current(), sidecars.mask.is_some());
    let reopen = move || {
        let (location, (sender, answer)) = (location.clone(), mpsc::channel());
        runtime.spawn(async move { sender.send(open_files(&location, has_mask).await.map_err(unreadable)).is_ok() });
        // A runtime that shuts down drops the task, and so frees this thread.
        answer.recv().map_err(|_| unreadable(ErrorKind::ConnectionAborted.into()))?
    };
    blocking(move || MemberFile::read(name, picture, &sidecars, |length| limits.check_body(length), reopen)).await?
}

async fn open_files(location: &Location, has_mask: bool) -> io::Result<OpenFiles> {
    let mask = location.with_path(location.path().with_added_extension("msk"));
    let mask = if has_mask { Some(mask.open().await?) } else { None };
    Ok(OpenFiles { picture: location.open().await?, mask })
}

/// A VRT in a bucket may name only objects, since whoever wrote it has no say over this machine's disk.
fn source_location(vrt: &Location, VrtSource { path, is_beside_vrt, .. }: &VrtSource) -> Result<Location> {
    let refusal = |why: &str| Code::UnsupportedPicture.because(why);
    if let Some(key) = path.strip_prefix(GDAL_BUCKET_PREFIX) {
        return Location::parse(format!("s3://{key}")).map_err(|why| refusal(&why.to_string()));
    }
    if path.starts_with("/vsi") || path.contains("://") {
        return Err(refusal("of GDAL's virtual file systems, only /vsis3/ is read"));
    }
    let is_beside_vrt = *is_beside_vrt && Path::new(path).is_relative();
    let folder = vrt.canonical_path().parent().map(Path::to_owned).unwrap_or_default();
    match (vrt.is_on_disk(), is_beside_vrt) {
        (true, true) => Ok(Location::on_disk(folder.join(path))),
        (true, false) => Ok(Location::on_disk(path)),
        (false, true) => Ok(vrt.with_path(key_from(folder, path).ok_or_else(|| refusal("it lies above the bucket"))?)),
        (false, false) => Err(refusal("a VRT in a bucket may not name a file on a disk")),
    }
}

/// The address of `relative` from a `folder` in a bucket, where `..` means nothing by itself.
fn key_from(mut folder: PathBuf, relative: &str) -> Option<PathBuf> {
    for part in Path::new(relative).components() {
        match part {
            Component::Normal(name) => folder.push(name),
            // The scheme and the bucket must stay.
            Component::ParentDir if folder.iter().count() > 2 => _ = folder.pop(),
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(folder)
}

fn check_count(members: usize) -> Result<()> {
    if members <= MAX_MEMBERS {
        return Ok(());
    }
    Err(Code::PictureTooLarge.because(format!("a mosaic may have {MAX_MEMBERS} files, and this has {members}")))
}

fn named(file: &str, error: Error) -> Error {
    error.code.because(format!("{file:?}: {error}"))
}
