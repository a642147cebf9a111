// Sends one message over the gateway's WebSocket, with the given scopes, and prints the final reply.
const [port, scopes, message] = process.argv.slice(2);
const socket = new WebSocket(`ws://127.0.0.1:${port}`);
const send = (method, params) => socket.send(JSON.stringify({ type: "req", id: method, method, params }));
const run = crypto.randomUUID();

socket.onmessage = ({ data }) => {
  const frame = JSON.parse(data);
  if (frame.ok === false || frame.payload?.state === "error") throw new Error(data);
  if (frame.event === "connect.challenge") {
    const client = { id: "gateway-client", version: "1", platform: "linux", mode: "backend" };
    send("connect", { minProtocol: 3, maxProtocol: 9, client, role: "operator", scopes: scopes.split(",") });
  } else if (frame.id === "connect") {
    send("chat.send", { sessionKey: `agent:main:chat-${run}`, message, idempotencyKey: run });
  } else if (frame.event === "chat" && frame.payload.state === "final" && frame.payload.runId === run) {
    console.log(frame.payload.message?.content.map((part) => part.text).join("") ?? "");
    process.exit(0);
  }
};
socket.onclose = ({ code, reason }) => {
  throw new Error(`closed: ${code} ${reason}`);
};
