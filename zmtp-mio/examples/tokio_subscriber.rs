//! A subscriber under tokio, which prints its messages and its connection's events as they come.

use std::time::Duration;

use futures_util::StreamExt;
use zmtp_mio::{AsyncSocket, Context, Pub, Result, Stats, Sub};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let ctx = Context::new()?;
    let mut publisher = ctx.async_socket::<Pub>()?;
    let mut subscriber = ctx.async_socket::<Sub>()?;
    subscriber.subscribe("alerts/")?;
    subscriber.connect(publisher.bind("tcp://127.0.0.1:*")?)?;
    let publishing = tokio::spawn(publish(publisher));

    let mut events = subscriber.monitor().into_stream();
    loop {
        // Both calls are cancel-safe, so the branch that loses has taken nothing.
        tokio::select! {
            Some(event) = events.next() => println!("({event})"),
            message = subscriber.recv() => {
                let message = message?;
                println!("{message:?}");
                if &message[0] == b"alerts/end" {
                    break;
                }
            }
        }
    }
    assert_eq!(subscriber.close().await?.received, 3);
    let stats = publishing.await.expect("the publisher does not panic")?;
    println!("{} sent, of which nobody wanted {}", stats.sent, stats.unmatched);
    Ok(())
}

async fn publish(mut socket: AsyncSocket<Pub>) -> Result<Stats> {
    socket.wait_for_subscribers(1, Duration::from_secs(30)).await?;
    socket.send_multipart(["alerts/disk", "93% full"]).await?;
    socket.send_multipart(["metrics/cpu", "12%"]).await?;
    socket.send_multipart(["alerts/fan", "stopped"]).await?;
    socket.send("alerts/end").await?;
    socket.close().await
}
