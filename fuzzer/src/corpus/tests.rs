use super::*;

const FIRST_EDGE: usize = CONTEXT_BYTES;

/// Adds an input of `len` bytes whose run takes each of `edges` once.
fn add(corpus: &mut Corpus, len: usize, edges: impl IntoIterator<Item = usize>, reason: Reason) -> EntryId {
    let (number, hits) = (corpus.len(), Vec::from_iter(edges.into_iter().map(|edge| (FIRST_EDGE + edge, 1))));
    let novelty = hits.iter().map(|&(index, bits)| corpus.cover(index, bits)).max();
    corpus.add(Addition {
        number,
        path: number.to_string().into(),
        input: &vec![0; len],
        hash: number as u64,
        cost: Cost { fuel: 0, time: 10 },
        health: Health::Sound,
        aims: None,
        reason,
        features: Feature::of_hits(&hits),
        has_new_edge: novelty == Some(Novelty::Edge),
        is_seed: false,
        is_set_aside: false,
    })
}

/// How many of a number of turns each entry gets.
fn turns(corpus: &mut Corpus, count: usize) -> Vec<usize> {
    let mut turns = vec![0; corpus.len()];
    for _ in 0..count {
        let id = corpus.choose().entry.id;
        corpus.credit(id, 1000, 0);
        turns[id] += 1;
    }
    turns
}

#[test]
fn a_new_edge_gets_the_next_turns_in_a_corpus_of_any_size() {
    let mut corpus = Corpus::default();
    (0..22_000).for_each(|edge| _ = add(&mut corpus, 8, [edge], Reason::Coverage));
    turns(&mut corpus, 100_000);
    let new = add(&mut corpus, 8, [0, 22_000], Reason::Coverage);
    assert_eq!(turns(&mut corpus, 4)[new], 4);
}

#[test]
fn rare_features_get_more_turns_and_an_entry_that_is_best_for_nothing_rests() {
    let mut corpus = Corpus::default();
    let [long, short, rich] = [(500, 0..1), (50, 0..1), (500, 0..20)]
        .map(|(len, edges)| add(&mut corpus, len, edges, Reason::Coverage));
    let turns = turns(&mut corpus, 10_000);
    assert!(turns[rich] > 4 * turns[short] && turns[short] > 4 * turns[long] && turns[long] > 0, "{turns:?}");
}

#[test]
fn a_trimmed_input_takes_its_originals_place() {
    let mut corpus = Corpus::default();
    let original = add(&mut corpus, 1000, 0..5, Reason::Coverage);
    assert!(corpus.next_untrimmed().is_some() && corpus.next_untrimmed().is_none());
    let trimmed = add(&mut corpus, 100, 0..5, Reason::Trim(original));
    assert_eq!([(); 2].map(|()| corpus.next_untraced(true)), [Some(trimmed), None]);
    assert!(turns(&mut corpus, 1000)[trimmed] > 980 && corpus.next_untrimmed().is_none());
}

#[test]
fn only_the_latest_step_towards_a_guard_stays_awake() {
    let mut corpus = Corpus::default();
    add(&mut corpus, 1, [0], Reason::Given);
    let steps = [(); 3].map(|()| add(&mut corpus, 8, [0], Reason::Approach(7)));
    assert_eq!(steps.map(|id| corpus.records[id].owned), [0, 0, 1]);
}

#[test]
fn a_restored_corpus_has_the_coverage_and_gives_the_same_turns() {
    let mut corpus = Corpus::default();
    (0..100).for_each(|count| _ = add(&mut corpus, 200 - count, count / 2..count + 1, Reason::Coverage));
    turns(&mut corpus, 500);
    (0..100).for_each(|id| corpus.revalue(id));
    let saved = postcard::from_bytes(&postcard::to_allocvec(&corpus.save()).unwrap()).unwrap();
    let queue = (0..101).map(|number| Place { number, path: "file".into(), aims: None, is_seed: false });
    let mut restored = Corpus::default();
    let unknown = restored.restore(saved, queue.collect());
    assert_eq!(
        (unknown.len(), unknown[0].number, restored.edges(), restored.contains(99)),
        (1, 100, 100, true)
    );
    assert_eq!(turns(&mut restored, 500), turns(&mut corpus, 500));
}

#[test]
fn inputs_beyond_the_budget_stay_on_the_disk() {
    let mut corpus = Corpus { resident: MOST_RESIDENT_BYTES - 10, ..Corpus::default() };
    let ids = [9, 8].map(|len| add(&mut corpus, len, [len], Reason::Given));
    assert_eq!(ids.map(|id| corpus.get(id).unread.is_some()), [false, true]);
}
