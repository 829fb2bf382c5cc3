//! Pictures with exact ground truth. They share no code with those that the demo was trained on.

use std::f32::consts::TAU;

use fastrand::Rng;
use image::{Rgb, RgbImage};

pub struct Shape {
    pub name: &'static str,
    centre: (f32, f32),
    radius: f32,
    turn: f32,
    colour: [u8; 3],
}

impl Shape {
    fn contains(&self, x: u32, y: u32) -> bool {
        let (dx, dy) = ((x as f32 + 0.5 - self.centre.0) / self.radius, (y as f32 + 0.5 - self.centre.1) / self.radius);
        let distance = dx.hypot(dy);
        // Folded into the wedge between a tip at (1, 0) and the nearest point of the outline between two tips.
        let pointed = |tips: f32, waist: f32| {
            let wedge = TAU / tips / 2.0;
            let angle = ((dy.atan2(dx) + self.turn).rem_euclid(2.0 * wedge) - wedge).abs();
            (waist * wedge.cos() - 1.0) * distance * angle.sin() > waist * wedge.sin() * (distance * angle.cos() - 1.0)
        };
        distance < 1.0
            && match self.name {
                "triangle" => pointed(3.0, 0.5),
                "star" => pointed(5.0, 0.45),
                "ring" => distance > 0.55,
                _ => true,
            }
    }

    /// Column by column.
    pub fn mask(&self, width: u32, height: u32) -> Vec<bool> {
        (0..width).flat_map(|x| (0..height).map(move |y| self.contains(x, y))).collect()
    }
}

/// Separate shapes on a noisy gradient, from 8% to 26% of the longer side across.
pub fn scene(rng: &mut Rng, width: u32, height: u32) -> (RgbImage, Vec<Shape>) {
    let (across, down) = (width as f32, height as f32);
    let (paper, ink) = if rng.bool() { (0..90, 150..255) } else { (160..235, 0..110) };
    let mut shapes: Vec<Shape> = Vec::new();
    for _ in 0..10 {
        let radius = ((0.04 + 0.09 * rng.f32()) * across.max(down)).min(across.min(down) / 2.0);
        let centre = (radius + rng.f32() * (across - 2.0 * radius), radius + rng.f32() * (down - 2.0 * radius));
        if shapes.iter().all(|old| (old.centre.0 - centre.0).hypot(old.centre.1 - centre.1) > old.radius + radius) {
            let name = ["circle", "triangle", "star", "ring"][rng.usize(..4)];
            shapes.push(Shape {
                name,
                centre,
                radius,
                turn: rng.f32() * TAU,
                colour: [(); 3].map(|()| rng.u8(ink.clone())),
            });
        }
    }
    let paper = [(); 3].map(|()| rng.u8(paper.clone()));
    let picture = RgbImage::from_fn(width, height, |x, y| match shapes.iter().find(|shape| shape.contains(x, y)) {
        Some(shape) => Rgb(shape.colour),
        None => Rgb(paper.map(|level| level + (x * 12 / width) as u8 + rng.u8(..8))),
    });
    (picture, shapes)
}
