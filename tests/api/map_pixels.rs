//! The pixels that the model sees of a map: its bands, its range, its edge and its tiles.

use std::fs;
use std::path::Path;

use tiff::encoder::{TiffEncoder, colortype};

use crate::for_both_stores;
use crate::maps::{features, write_raster};
use crate::support::{Gateway, in_repo, output_of, python, run, seggate};

#[test]
#[ignore = "needs rasterio: run scripts/test"]
fn with_rasterio_bands_fills_masks_and_long_pixels_are_read_as_they_are_meant() {
    let script = in_repo("tests/clients/map_pixels.py");
    output_of(python().arg(script).env("SEGGATE", seggate(Path::new(".")).get_program()));
}

#[test]
fn a_map_that_is_larger_than_the_input_is_tiled_by_default() {
    let gateway = Gateway::start(&[]);
    write_raster(&gateway.path("inputs/a.tif"), [960, 640], &[[0, 0]]);
    let [default, auto, off] = ["", "&tile=auto", "&tile=off"]
        .map(|tile| features(&gateway.get(&format!("/inference?file_id=a.tif&format=geojson{tile}")).body));
    assert!(default == auto && default != off);
}

for_both_stores! {
    fn a_new_mask_beside_a_small_map_counts_and_outdates_its_result(store) {
        let local = store.folder.path().join("map.tif");
        write_raster(&local, [960, 640], &[[0, 0]]);
        store.write("in/a.tif", &fs::read(local).unwrap());
        let count_features = || {
            assert!(run(&mut store.command("predict", &["--format=geojson", "--skip-existing"])).0);
            features(&store.read("out/a.geojson")).len()
        };
        assert!(count_features() >= 6);

        let mut mask = std::io::Cursor::new(Vec::new());
        TiffEncoder::new(&mut mask).unwrap().write_image::<colortype::Gray8>(960, 640, &vec![0; 960 * 640]).unwrap();
        store.write("in/a.tif.msk", mask.get_ref());
        assert_eq!(count_features(), 0);
    }
}
