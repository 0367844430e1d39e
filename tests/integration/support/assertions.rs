use std::fmt::Display;

#[track_caller]
pub(crate) fn assert_mentions(text: impl Display, facts: impl IntoIterator<Item: AsRef<str>>) {
    let text = text.to_string();
    for fact in facts {
        assert!(text.contains(fact.as_ref()), "`{}` is missing from:\n{text}", fact.as_ref());
    }
}

#[track_caller]
pub(crate) fn assert_omits(text: impl Display, words: impl IntoIterator<Item: AsRef<str>>) {
    let text = text.to_string();
    for word in words {
        assert!(!text.contains(word.as_ref()), "`{}` is in:\n{text}", word.as_ref());
    }
}
