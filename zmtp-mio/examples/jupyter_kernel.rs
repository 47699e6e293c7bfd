//! A Jupyter kernel that echoes each cell.
//!
//! To use it, put this in `echo/kernel.json` and run `jupyter kernelspec install --user echo`:
//!
//! ```json
//! {"argv": ["/path/to/jupyter_kernel", "{connection_file}"], "display_name": "Echo", "language": "text"}
//! ```

use std::{env, error::Error, fs, thread};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use uuid::Uuid;
use zmtp_mio::{Context, Message, Poller, Pub, Rep, Router, RoutingId, Socket, kind::Kind};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DELIMITER: &[u8] = b"<IDS|MSG>";
const PROTOCOL_VERSION: &str = "5.3";

fn main() -> Result<()> {
    let path = env::args_os().nth(1).ok_or("usage: jupyter_kernel CONNECTION_FILE")?;
    let config: Value = serde_json::from_slice(&fs::read(path)?)?;
    let key = config["key"].as_str().filter(|key| !key.is_empty());
    let key = key.filter(|_| config["signature_scheme"] == "hmac-sha256");

    let ctx = Context::new()?;
    let mut shell = bind::<Router>(&ctx, &config, "shell_port")?;
    let mut control = bind::<Router>(&ctx, &config, "control_port")?;
    let _stdin = bind::<Router>(&ctx, &config, "stdin_port")?;
    let mut heart = bind::<Rep>(&ctx, &config, "hb_port")?;
    let mut kernel = Kernel {
        iopub: bind::<Pub>(&ctx, &config, "iopub_port")?,
        signer: Hmac::new_from_slice(key.ok_or("an hmac-sha256 key is required")?.as_bytes())?,
        session: Uuid::new_v4().to_string(),
        executions: 0,
        is_running: true,
    };

    // On a thread of its own, the heart goes on beating during a long cell.
    let stop_heart = heart.interrupter();
    let beating = thread::spawn(move || {
        while let Ok((ping, responder)) = heart.recv_ref() {
            responder.send_multipart(ping)?;
        }
        heart.close()
    });

    let mut poller = Poller::new();
    while kernel.is_running {
        let socket = match poller.wait(&mut [control.readable(), shell.readable()])? {
            0 => &mut control,
            _ => &mut shell,
        };
        let (client, message) = socket.recv()?;
        if let Err(error) = kernel.serve(socket, &client, &message) {
            eprintln!("request not served: {error}");
        }
    }
    stop_heart.interrupt();
    beating.join().expect("the heart does not panic")?;
    Ok(())
}

fn bind<T: Kind>(ctx: &Context, config: &Value, port: &str) -> Result<Socket<T>> {
    let (ip, port) = (config["ip"].as_str().ok_or("no ip")?, &config[port]);
    let mut socket = ctx.socket()?;
    socket.bind(match config["transport"].as_str() {
        Some("ipc") => format!("ipc://{ip}-{port}"),
        _ => format!("tcp://{ip}:{port}"),
    })?;
    Ok(socket)
}

struct Kernel {
    iopub: Socket<Pub>,
    signer: Hmac<Sha256>,
    session: String,
    executions: u64,
    is_running: bool,
}

impl Kernel {
    fn serve(
        &mut self,
        socket: &mut Socket<Router>,
        client: &RoutingId,
        message: &Message,
    ) -> Result<()> {
        let frames: Vec<&[u8]> = message.iter().collect();
        let start = frames.iter().position(|&frame| frame == DELIMITER);
        let (route, signed) = frames.split_at(start.ok_or("no delimiter")?);
        let &[_, signature, header, parent, metadata, content, ..] = signed else {
            return Err("too few frames".into());
        };
        self.sign(&[header, parent, metadata, content]).verify_slice(&hex::decode(signature)?)?;
        let header: Value = serde_json::from_slice(header)?;
        let action = header["msg_type"].as_str().and_then(|name| name.strip_suffix("_request"));
        let (action, content) = (action.ok_or("not a request")?, serde_json::from_slice(content)?);

        self.publish("status", &header, json!({"execution_state": "busy"}))?;
        let outcome = self.act(action, &header, &content)?;
        let reply = self.compose(&format!("{action}_reply"), &header, outcome);
        let frames = route.iter().copied().chain(reply.iter().map(Vec::as_slice));
        let replied = socket.send_multipart_to(client, frames);
        self.publish("status", &header, json!({"execution_state": "idle"}))?;
        Ok(replied?)
    }

    fn act(&mut self, action: &str, request: &Value, content: &Value) -> Result<Value> {
        Ok(match action {
            "kernel_info" => json!({
                "status": "ok",
                "protocol_version": PROTOCOL_VERSION,
                "implementation": "echo",
                "implementation_version": env!("CARGO_PKG_VERSION"),
                "language_info": {"name": "text", "mimetype": "text/plain", "file_extension": ".txt"},
                "banner": "Each cell is echoed.",
            }),
            "execute" => {
                if content["silent"] != true {
                    self.executions += 1;
                    let input =
                        json!({"code": content["code"], "execution_count": self.executions});
                    self.publish("execute_input", request, input)?;
                    self.publish(
                        "stream",
                        request,
                        json!({"name": "stdout", "text": content["code"]}),
                    )?;
                }
                json!({"status": "ok", "execution_count": self.executions, "user_expressions": {}})
            }
            "shutdown" => {
                self.is_running = false;
                json!({"status": "ok", "restart": content["restart"]})
            }
            _ => {
                json!({"status": "error", "ename": "Unsupported", "evalue": action, "traceback": []})
            }
        })
    }

    fn publish(&mut self, kind: &str, request: &Value, content: Value) -> Result<()> {
        let frames = self.compose(kind, request, content);
        Ok(self.iopub.send_multipart([kind.into()].into_iter().chain(frames))?)
    }

    fn compose(&self, kind: &str, request: &Value, content: Value) -> Vec<Vec<u8>> {
        let header = json!({
            "msg_id": Uuid::new_v4().to_string(),
            "msg_type": kind,
            "session": self.session,
            "username": "echo",
            "date": humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string(),
            "version": PROTOCOL_VERSION,
        });
        let parts =
            [&header, request, &json!({}), &content].map(|part| part.to_string().into_bytes());
        let signature = hex::encode(self.sign(&parts).finalize().into_bytes());
        [DELIMITER.into(), signature.into()].into_iter().chain(parts).collect()
    }

    fn sign(&self, parts: &[impl AsRef<[u8]>]) -> Hmac<Sha256> {
        parts.iter().fold(self.signer.clone(), Mac::chain_update)
    }
}
