//! The shared analyzer, as a tantivy tokenizer.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use tiebreak_model::analyzer::analyze;

/// Keeps its tokens between values, so that their strings are allocated once.
#[derive(Clone, Default)]
pub struct StandardTokenizer(Vec<Token>);

pub struct Tokens<'a> {
    tokens: &'a mut [Token],
    taken: usize,
}

impl Tokenizer for StandardTokenizer {
    type TokenStream<'a> = Tokens<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Tokens<'a> {
        let mut count = 0;
        analyze(text, |word| {
            if count == self.0.len() {
                self.0.push(Token { position: count, ..Token::default() });
            }
            word.clone_into(&mut self.0[count].text);
            count += 1;
        });
        Tokens { tokens: &mut self.0[..count], taken: 0 }
    }
}

impl TokenStream for Tokens<'_> {
    fn advance(&mut self) -> bool {
        self.taken += 1;
        self.taken <= self.tokens.len()
    }

    fn token(&self) -> &Token {
        &self.tokens[self.taken - 1]
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokens[self.taken - 1]
    }
}
