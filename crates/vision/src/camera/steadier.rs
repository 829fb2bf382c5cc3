//! Decides how much of the view's motion lines and zones follow.
//!
//! A conveyor belt or a lorry that fills the view moves it just as a pan does. What sets shake apart is that it turns
//! back. So when the view starts to move, lines and zones wait until the motion has shown its kind.

use strum::{Display, VariantArray};

use super::movement::{Displacement, Movement};
use super::similarity::Similarity;
use crate::geometry::Size;

// Distances are shares of the frame's diagonal.
/// Shake never takes the view further than this from the first view.
const MAX_SHAKE: f32 = 1.0 / 3.0;
/// Knocks move lines and zones by at most this distance in all. A drift of the view beyond it is worth a warning.
const FAR: f32 = 0.1;
/// A line that is misplaced by less than this distance counts the same.
const NEGLIGIBLE: f32 = 0.005;

/// A movement is judged after so many seconds at the latest.
const MAX_TRIAL_SECONDS: f64 = 5.0;
/// A movement has ended once the view has stood still for so many seconds.
const REST_SECONDS: f64 = 1.0;
/// A knock against the camera is over within so many seconds.
const KNOCK_SECONDS: f64 = 0.25;

/// The camera's motion that lines and zones follow.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum CameraMotion {
    /// Small motion about the first view.
    Shake,
    /// All motion, however far it leads.
    Pan,
    /// No motion: lines and zones keep their places in the frame.
    None,
}

/// Where lines and zones lie in one frame. Each transform maps the points as they were given to this frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FigurePose {
    /// Where they are drawn.
    pub drawn: Similarity,
    pub verdict: Verdict,
}

/// What the view's present or latest movement is taken for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    /// The camera has not moved, whatever the view has done.
    #[default]
    Fixed,
    /// The camera has moved, and lines and zones have followed the scene.
    Moved,
    /// It is too early to tell. The next other verdict says which of the two transforms was right.
    Open { if_fixed: Similarity, if_moved: Similarity },
}

pub struct Steadier {
    camera_motion: CameraMotion,
    state: State,
    /// The view's pose in the latest frame.
    pose: Similarity,
    /// The view's pose at which lines and zones lie where they were given. A drift moves it.
    home: Similarity,
    /// Where lines and zones lie while they do not follow the view.
    held: Similarity,
    /// `None` while the view is at rest.
    movement: Option<Movement>,
    has_drifted_far: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The view is at rest, or its movement has not been judged yet.
    Watching,
    Shaking,
    Drifting,
}

impl Steadier {
    pub fn new(camera_motion: CameraMotion) -> Self {
        let [pose, home, held] = [Similarity::STILL; 3];
        Self { camera_motion, state: State::Watching, pose, home, held, movement: None, has_drifted_far: false }
    }

    /// Whether the view has ever moved far from the first one, and lines and zones have not followed it.
    pub fn has_drifted_far(&self) -> bool {
        self.has_drifted_far
    }

    /// Frames must come in order. `time` is in seconds, and `pose` maps scene space to this frame.
    pub fn follow(&mut self, time: f64, pose: Similarity, frame: Size) -> FigurePose {
        match self.camera_motion {
            CameraMotion::Shake => self.follow_shake(time, pose, frame),
            CameraMotion::Pan => FigurePose { drawn: pose, verdict: Verdict::Moved },
            CameraMotion::None => FigurePose::default(),
        }
    }

    fn follow_shake(&mut self, time: f64, pose: Similarity, frame: Size) -> FigurePose {
        let distance = |from, to| Displacement::between(from, to, frame).length();
        if pose != self.pose {
            let step = Displacement::between(Similarity::STILL, self.pose.change_to(pose), frame);
            self.movement.get_or_insert(Movement::starting_at(time)).add(time, step);
            self.pose = pose;
        }
        if pose == Similarity::STILL {
            // The first view is back, or a cut has made this view the first.
            (self.home, self.held) = (pose, pose);
        }
        let Some(movement) = self.movement else { return FigurePose { drawn: self.held, verdict: Verdict::Fixed } };

        let followed = self.home.change_to(pose);
        let offset = distance(Similarity::STILL, followed);
        let is_too_far = offset > MAX_SHAKE;
        let travel = distance(self.held, followed);
        let has_ended = time - movement.last_time >= REST_SECONDS;
        let is_due = has_ended || time - movement.first_time >= MAX_TRIAL_SECONDS;
        let turns_back = movement.turns_back();
        let is_knock = has_ended && movement.seconds() <= KNOCK_SECONDS && travel >= NEGLIGIBLE && offset <= FAR;
        self.state = match self.state {
            State::Shaking if is_too_far => {
                self.held = Similarity::STILL;
                State::Drifting
            }
            _ if is_too_far => State::Drifting,
            State::Watching if is_knock || (turns_back && (is_due || movement.has_many_steps())) => State::Shaking,
            State::Watching if is_due => State::Drifting,
            State::Drifting if is_due && !has_ended && movement.is_clearly_shake() => State::Shaking,
            unchanged => unchanged,
        };

        let figures = match self.state {
            State::Shaking => FigurePose { drawn: followed, verdict: Verdict::Moved },
            State::Drifting => FigurePose { drawn: self.held, verdict: Verdict::Fixed },
            State::Watching => FigurePose {
                drawn: if movement.looks_like_shake() { followed } else { self.held },
                verdict: Verdict::Open { if_fixed: self.held, if_moved: followed },
            },
        };
        self.has_drifted_far |= self.state == State::Drifting && distance(Similarity::STILL, pose) > FAR;
        if has_ended {
            self.rest_at(figures.drawn);
        } else if is_due {
            self.movement = Some(Movement::starting_at(time));
        }
        figures
    }

    /// The next movement is measured from the present view, in which lines and zones lie at `drawn`.
    fn rest_at(&mut self, drawn: Similarity) {
        if self.state == State::Drifting {
            self.home = self.pose.then(drawn.inverse());
        }
        (self.state, self.held, self.movement) = (State::Watching, drawn, None);
    }
}
