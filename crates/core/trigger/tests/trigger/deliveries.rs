//! Signatures, against the examples that providers publish, and what identifies an event.

use clew_protocol::Provider;
use clew_trigger::{Delivery, Forged};
use http::HeaderMap;
use proptest::prelude::*;

use crate::{at, seeded};

#[derive(Clone, Debug)]
struct Example {
    provider: Provider,
    secret: &'static str,
    headers: Vec<(&'static str, &'static str)>,
    body: Vec<u8>,
}

const SENT: i64 = 1_614_265_330;

fn examples() -> Vec<Example> {
    let hub = |provider, name, signature, body: &str| Example {
        provider,
        secret: "It's a Secret to Everybody",
        headers: vec![(name, signature)],
        body: body.into(),
    };
    let standard = |provider| Example {
        provider,
        secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        headers: vec![
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            ("webhook-signature", "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
        ],
        body: br#"{"test": 2432232314}"#.into(),
    };
    vec![
        hub(
            Provider::Github,
            "x-hub-signature-256",
            "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
            "Hello, World!",
        ),
        hub(
            Provider::Jira,
            "x-hub-signature",
            "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9",
            "Hello World!",
        ),
        standard(Provider::Standard),
        standard(Provider::Gitlab),
    ]
}

impl Example {
    fn verify(&self, secrets: &[&str], now: i64) -> Result<(), Forged> {
        let header = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        let headers: HeaderMap = self.headers.iter().map(header).collect();
        let delivery = Delivery { provider: self.provider, headers: &headers, body: &self.body };
        delivery.verify(secrets, at(now)).map(drop)
    }
}

#[test]
fn a_published_example_is_good_with_its_secret_alone() {
    for it in examples() {
        assert_eq!(it.verify(&["b3RoZXI=", it.secret], SENT), Ok(()), "{it:?}");
        assert_eq!(it.verify(&["b3RoZXI="], SENT), Err(Forged::Mismatch), "{it:?}");
        let bare = Example { headers: Vec::new(), ..it.clone() };
        assert!(matches!(bare.verify(&[it.secret], SENT), Err(Forged::Unsigned(_))), "{it:?}");
    }
}

#[test]
fn a_signed_timestamp_is_good_for_five_minutes_either_way() {
    let it = examples().pop().unwrap();
    let verdicts = [-301, -300, 300, 301].map(|age| it.verify(&[it.secret], SENT + age));
    assert_eq!(verdicts, [Err(Forged::Stale), Ok(()), Ok(()), Err(Forged::Stale)]);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_changed_byte_goes_unnoticed(mut it in prop::sample::select(examples()), place: prop::sample::Index, bits in 1..=u8::MAX) {
        *place.get_mut(&mut it.body) ^= bits;
        prop_assert_eq!(it.verify(&[it.secret], SENT), Err(Forged::Mismatch));
    }
}
