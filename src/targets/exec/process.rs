//! A running `exec:` program, which may crash, hang or print nonsense at any time.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{self, Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tiebreak_model::protocol::{Command, Reply};
use tiebreak_model::{Progress, SearchError};

use super::Exec;
use crate::targets::outside::{MAX_REPLY_BYTES, NO_ANSWER, excerpt};

/// How long a program has to exit by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(5);

pub struct Process {
    child: Child,
    /// `None` once the program has been ended.
    commands: Option<Sender<String>>,
    replies: Receiver<Vec<u8>>,
    /// Lines that were taken from `replies` and have yet to be read.
    backlog: VecDeque<Result<Vec<u8>, RecvTimeoutError>>,
}

impl Process {
    pub fn start(exec: &Exec) -> Result<Self, SearchError> {
        let (program, arguments) = exec.command.split_first().expect("a command has a program");
        let mut command = process::Command::new(program);
        command.args(arguments).envs(exec.env.iter().cloned());
        if let Some(directory) = &exec.directory {
            command.current_dir(directory);
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let cannot = |cause| SearchError::Unreachable(format!("cannot start `{program}`: {cause}"));
        let mut child = child.map_err(cannot)?;
        let mut input = child.stdin.take().expect("it is piped");
        let mut output = BufReader::new(child.stdout.take().expect("it is piped"));

        // Pipes block, so each has a thread, and the deadline is kept on a channel.
        let (commands, to_write) = mpsc::channel::<String>();
        thread::spawn(move || {
            to_write.iter().try_for_each(|line| input.write_all(line.as_bytes()))
        });
        let (read, replies) = mpsc::sync_channel(1);
        let mut next_line = move || {
            let mut line = Vec::new();
            let length = output.by_ref().take(MAX_REPLY_BYTES).read_until(b'\n', &mut line);
            (length.ok()? > 0).then_some(line)
        };
        thread::spawn(move || {
            std::iter::from_fn(&mut next_line).try_for_each(|line| read.send(line))
        });
        Ok(Self { child, commands: Some(commands), replies, backlog: VecDeque::new() })
    }

    pub fn has_ended(&self) -> bool {
        self.commands.is_none()
    }

    /// Ends the program if it gives no well-formed reply, since it could not be trusted after that.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        command: &Command,
        timeout: Duration,
        progress: &Progress,
    ) -> Result<T, SearchError> {
        self.send(std::slice::from_ref(command));
        self.answer(command, timeout, progress)
    }

    /// Sends all of `commands` at once. The replies are parsed only when the last has come, so
    /// that the program has the machine to itself.
    pub fn ask_all<T: DeserializeOwned>(
        &mut self,
        commands: &[Command],
        timeout: Duration,
    ) -> Vec<Result<T, SearchError>> {
        self.send(commands);
        while self.backlog.len() < commands.len() && self.backlog.back().is_none_or(Result::is_ok) {
            self.backlog.push_back(self.replies.recv_timeout(timeout));
        }
        let answer = |command| match self.has_ended() {
            true => Err(SearchError::Failed("the program was ended".into())),
            false => self.answer(command, timeout, &|_| {}),
        };
        commands.iter().map(answer).collect()
    }

    fn send(&self, commands: &[Command]) {
        let line = |command| format!("{}\n", serde_json::json!(command));
        if let Some(sender) = &self.commands {
            // If the program is gone, the wait for its reply says how it went.
            sender.send(commands.iter().map(line).collect()).ok();
        }
    }

    fn answer<T: DeserializeOwned>(
        &mut self,
        command: &Command,
        timeout: Duration,
        progress: &Progress,
    ) -> Result<T, SearchError> {
        loop {
            return Err(match self.reply(timeout).map_err(SearchError::Failed)? {
                Reply::Progress(done) if matches!(command, Command::Load(_)) => {
                    progress(done);
                    continue;
                }
                Reply::Progress(_) => {
                    self.end(Duration::ZERO);
                    SearchError::Failed("`progress` outside a load".into())
                }
                Reply::Ok(value) => match serde_json::from_value(value) {
                    Ok(answer) => return Ok(answer),
                    Err(cause) => SearchError::Failed(format!("malformed reply: {cause}")),
                },
                Reply::Refused(why) => SearchError::Refused(why),
                Reply::Unsupported(what) => SearchError::Unsupported(what),
                Reply::Failed(why) => SearchError::Failed(why),
            });
        }
    }

    fn reply(&mut self, timeout: Duration) -> Result<Reply, String> {
        let line = self.backlog.pop_front();
        let trouble = match line.unwrap_or_else(|| self.replies.recv_timeout(timeout)) {
            Ok(line) => match serde_json::from_slice(&line) {
                Ok(reply) => return Ok(reply),
                Err(_) => {
                    format!("the program printed a line that is no reply: {}", excerpt(&line))
                }
            },
            Err(RecvTimeoutError::Timeout) => format!("{NO_ANSWER} {timeout:?}"),
            Err(RecvTimeoutError::Disconnected) => {
                let status = self.end(GRACE).map(|status| format!(" ({status})"));
                format!("the program ended{}", status.unwrap_or_default())
            }
        };
        self.end(Duration::ZERO);
        Err(trouble)
    }

    /// Closes the program's input, and kills it if it has not exited within `grace`.
    fn end(&mut self, grace: Duration) -> Option<ExitStatus> {
        self.commands = None;
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && started.elapsed() < grace {
            thread::sleep(Duration::from_millis(1));
        }
        self.child.kill().ok();
        self.child.wait().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(GRACE);
    }
}
