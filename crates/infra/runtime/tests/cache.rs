use std::{thread::sleep, time::Duration};

use clew_runtime::{Cache, Expiry};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const CAPACITY: usize = 10;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The model is a list of keys, values and weights, with the least recently used first.
    #[test]
    fn it_keeps_the_most_recently_used_that_fit(calls in vec((0..6, 0..8_u8, 0..13_usize), 0..80)) {
        let (cache, mut model) = (Cache::new(CAPACITY, Expiry::Never), Vec::new());
        for (value, (call, key, weight)) in calls.into_iter().enumerate() {
            let known = model.iter().position(|&(it, _, _)| it == key).map(|at| model.remove(at));
            match call {
                0 => {
                    prop_assert_eq!(cache.get(&key), known.map(|it| it.1));
                    model.extend(known);
                }
                1 => {
                    model.push(known.unwrap_or((key, value, 1)));
                    prop_assert_eq!(cache.get_or_insert(key, || value), model.last().unwrap().1);
                }
                2 => prop_assert_eq!(cache.remove(&key), known.map(|it| it.1)),
                3 => {
                    cache.remove_if(|it| it % 4 == key % 4);
                    model.retain(|it| it.0 % 4 != key % 4);
                }
                _ => {
                    cache.insert_weighing(key, value, weight);
                    model.extend((weight <= CAPACITY).then_some((key, value, weight)));
                }
            }
            while model.iter().map(|it| it.2).sum::<usize>() > CAPACITY {
                model.remove(0);
            }
        }
        for key in 0..8 {
            prop_assert_eq!(cache.get(&key), model.iter().find(|it| it.0 == key).map(|it| it.1));
        }
    }
}

#[test]
fn use_does_not_prolong_what_expires_after_its_write() {
    let cache = Cache::new(CAPACITY, Expiry::AfterWrite(Duration::from_millis(20)));
    cache.insert("token", ());
    for _ in 0..10 {
        cache.get("token");
        sleep(Duration::from_millis(2));
    }
    assert_eq!(cache.get("token"), None);
}

#[test]
fn what_has_expired_is_given_to_no_call() {
    let cache = Cache::new(CAPACITY, Expiry::AfterUse(Duration::ZERO));
    cache.insert("run", 1);
    assert_eq!(cache.get_or_insert("run", || 2), 2);
    assert_eq!(cache.remove("run"), None);
}
