//! A lock's PIN. It goes to the person alone, and only its hash is stored.

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use clew_delivery::{Channels, Format, Message, Purpose};
use clew_protocol::{ExecutionId, LockId, Problem, Result, excerpt};
use clew_runtime::offload;
use clew_store::{PinLockChange, PinLockRow};

use crate::Engine;

/// After these the PIN is void, which leaves a guesser 5 chances in 900,000. The view
/// `runs_with_concerns` has this number too.
pub(crate) const MAX_WRONG_GUESSES: i32 = 5;
pub(crate) const MAX_REASON_CHARS: usize = 1_000;

pub(crate) enum Guess {
    Right,
    /// It must be counted before anyone hears of it. The text says how many are left.
    Wrong(String),
    /// It was not compared with the PIN, and the text says why.
    Unchecked(String),
}

impl Engine {
    /// Returns the lock to store, or why there is none.
    pub(crate) async fn send_pin(
        &self,
        channels: &Channels,
        run: ExecutionId,
        reason: String,
    ) -> Result<Result<PinLockChange, String>> {
        if channels.is_empty() {
            return Ok(Err(
                "You have no channel on which to receive a PIN. Add one in the console.".into(),
            ));
        }
        // No leading zero, which a model that sends the PIN as a number would drop.
        let pin = rand::random_range(100_000..1_000_000_u32).to_string();
        let reason = excerpt(&reason, MAX_REASON_CHARS).into_owned();
        let text = format!(
            "PIN: {pin}\n\nYour agent's run {run} is locked. Give it this PIN only if it should go \
             on.\n\nReason: {reason}"
        );
        let hash = offload(move || Argon2::default().hash_password(pin.as_bytes())).await?;
        let pin_hash = hash.map_err(Problem::internal)?.to_string();

        let message = Message {
            purpose: Purpose::Pin,
            run: Some(run),
            text,
            format: Format::Plain,
            silent: false,
            attachment: None,
        };
        let mut failures = Vec::new();
        for sent in self.courier.notify(channels, &message).await {
            match sent.result {
                Ok(()) => {
                    return Ok(Ok(PinLockChange::Shut {
                        id: LockId::generate(),
                        node_id: None,
                        reason,
                        pin_hash,
                    }));
                }
                Err(error) => failures.push(format!("{}: {}", sent.channel, error.message)),
            }
        }
        Ok(Err(format!(
            "The PIN could not be delivered, so there is no lock. {}",
            failures.join(" ")
        )))
    }
}

pub(crate) async fn check(lock: &PinLockRow, guess: &str) -> Result<Guess> {
    let void = "The PIN is void after too many wrong guesses. The operator can open the lock, or \
                the run can be stopped.";
    let guess = guess.trim().to_owned();
    if lock.wrong_guesses >= MAX_WRONG_GUESSES {
        return Ok(Guess::Unchecked(void.into()));
    }
    if guess.len() != 6 || !guess.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(Guess::Unchecked("`pin` must be the 6 digits that the person was sent.".into()));
    }
    let hash = PasswordHash::new(&lock.pin_hash).map_err(Problem::internal)?;
    if offload(move || Argon2::default().verify_password(guess.as_bytes(), &hash)).await?.is_ok() {
        return Ok(Guess::Right);
    }
    Ok(Guess::Wrong(match MAX_WRONG_GUESSES - lock.wrong_guesses - 1 {
        0 => format!("The PIN is wrong. {void}"),
        left => format!("The PIN is wrong. {left} more may be tried; ask the person again."),
    }))
}
