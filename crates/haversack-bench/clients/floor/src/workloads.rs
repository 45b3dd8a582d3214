//! The floor: bare reqwest posts ready-made bodies and reads the bytes of the replies.

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Response, Url};
use workload::{Client, Job, MODEL, PARAMETERS, Result, TOOLS, text};

struct Floor {
    job: Job,
    client: reqwest::Client,
    url: Url,
    /// Those of a conversation that begins with the question.
    bodies: Vec<Bytes>,
}

/// The body of each request of a conversation. Each is a prefix of one buffer, so nothing is copied
/// or held twice; the server does not miss the closing brackets.
fn bodies(job: Job, messages: &[String]) -> Vec<Bytes> {
    let tools = TOOLS.map(|(name, description)| {
        let fields = format!(r#""name":"{name}","description":"{description}","strict":true"#);
        format!(r#"{{"type":"function","function":{{{fields},"parameters":{PARAMETERS}}}}}"#)
    });
    let mut json = format!(r#"{{"model":"{MODEL}","tools":[{}],"messages":["#, tools.join(","));
    for (role, message) in ["user", "assistant"].iter().cycle().zip(messages) {
        json += &format!(r#"{{"role":"{role}","content":{message:?}}},"#);
    }
    let mut ends = vec![json.len()];
    for page in 1..=job.calls() {
        let id = format!("call_{page:024}");
        let limit = job.result_bytes();
        let arguments = format!(r#"{{"query":"Brest","page":{page},"limit":{limit}}}"#);
        let function = format!(r#"{{"name":"read_tides","arguments":{arguments:?}}}"#);
        let call = format!(r#"{{"id":"{id}","type":"function","function":{function}}}"#);
        json += &format!(r#"{{"role":"assistant","content":null,"tool_calls":[{call}]}},"#);
        let result = text::result(page as u32, limit as u32);
        json += &format!(r#"{{"role":"tool","tool_call_id":"{id}","content":{result:?}}},"#);
        ends.push(json.len());
    }
    let json = Bytes::copy_from_slice(json.as_bytes());
    ends.into_iter().map(|end| json.slice(..end)).collect()
}

impl Floor {
    async fn post(&self, body: &Bytes) -> Result<Response> {
        let request = (self.client.post(self.url.clone()))
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .header(AUTHORIZATION, HeaderValue::from_static("Bearer not-a-key"));
        Ok(request.body(body.clone()).send().await?.error_for_status()?)
    }
}

impl Client for Floor {
    async fn converse(&self, messages: Vec<String>, answer: &str) -> Result {
        let own = (messages.len() > 1).then(|| bodies(self.job, &messages));
        drop(messages);
        let mut reply = Bytes::new();
        for body in own.as_ref().unwrap_or(&self.bodies) {
            drop(reply);
            reply = self.post(body).await?.bytes().await?;
        }
        let has_answer = str::from_utf8(&reply)?.contains(answer);
        has_answer.then_some(()).ok_or_else(|| "the last reply is not the answer".into())
    }

    async fn stream(&self, answer: &str) -> Result {
        const TAIL_BYTES: usize = 2048;
        let mut reply = self.post(&self.bodies[0]).await?;
        let mut tail = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            // Not after every chunk, since that would move the whole tail each time.
            if tail.len() > 16 * TAIL_BYTES {
                tail.drain(..tail.len() - TAIL_BYTES);
            }
            tail.extend_from_slice(&chunk[chunk.len().saturating_sub(TAIL_BYTES)..]);
        }
        let tail = String::from_utf8_lossy(&tail[tail.len().saturating_sub(TAIL_BYTES)..]);
        let last_word = answer.split_inclusive(' ').next_back().unwrap_or_default();
        let is_whole =
            tail.contains(&format!("{last_word:?}")) && tail.ends_with("data: [DONE]\n\n");
        is_whole.then_some(()).ok_or_else(|| "the stream does not end in the answer".into())
    }
}

fn main() -> Result {
    workload::run(|job, base_url| {
        let url = format!("{base_url}/chat/completions").parse()?;
        let bodies = bodies(job, &[text::QUESTION.to_owned()]);
        Ok(Floor { job, client: reqwest::Client::new(), url, bodies })
    })
}
