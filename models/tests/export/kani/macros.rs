//! Kani's attributes, as checks at run time.

extern crate proc_macro;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn requires(condition: TokenStream, function: TokenStream) -> TokenStream {
    let (head, body) = split(function);
    format!("{head} {{ kani::require({condition}); {body} }}").parse().unwrap()
}

#[proc_macro_attribute]
pub fn ensures(closure: TokenStream, function: TokenStream) -> TokenStream {
    let (head, body) = split(function);
    let returned = head.rsplit("->").next().unwrap();
    format!("{head} {{ kani::ensure((|| -> {returned} {body})(), {closure}) }}").parse().unwrap()
}

#[proc_macro_attribute]
pub fn proof_for_contract(target: TokenStream, harness: TokenStream) -> TokenStream {
    let (head, body) = split(harness);
    format!("#[test] {head} {{ let _ = {target}; kani::explore(|| {body}) }}").parse().unwrap()
}

#[proc_macro_attribute]
pub fn unwind(bound: TokenStream, harness: TokenStream) -> TokenStream {
    bound.to_string().parse::<u32>().unwrap();
    harness
}

fn split(function: TokenStream) -> (String, String) {
    let mut tokens: Vec<_> = function.into_iter().collect();
    let body = tokens.pop().unwrap();
    (TokenStream::from_iter(tokens).to_string(), body.to_string())
}
