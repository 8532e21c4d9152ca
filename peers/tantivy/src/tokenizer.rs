//! The standard analyzer as a tantivy tokenizer, so that every target indexes the same words.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tiebreak_model::analyzer::analyze;

pub const STANDARD: &str = "standard";

/// Keeps its tokens between texts, so that their strings are allocated once.
#[derive(Clone, Default)]
pub struct Standard {
    tokens: Vec<Token>,
}

pub struct Tokens<'a> {
    tokens: &'a mut [Token],
    read: usize,
}

impl Tokenizer for Standard {
    type TokenStream<'a> = Tokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens<'a> {
        let mut count = 0;
        analyze(text, |word| {
            if count == self.tokens.len() {
                self.tokens.push(Token { position: count, ..Token::default() });
            }
            word.clone_into(&mut self.tokens[count].text);
            count += 1;
        });
        Tokens { tokens: &mut self.tokens[..count], read: 0 }
    }
}

impl TokenStream for Tokens<'_> {
    fn advance(&mut self) -> bool {
        self.read += 1;
        self.read <= self.tokens.len()
    }

    fn token(&self) -> &Token {
        &self.tokens[self.read - 1]
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokens[self.read - 1]
    }
}
