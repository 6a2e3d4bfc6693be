// Stands in for OpenAI's API, and gives these simulated outputs in turn.
import { once } from "node:events";
import { createServer } from "node:http";

const outputs = [
  '{"vendor": "Northwind Paper", "total": 1200.5, "currency": "USD"}',
  '{"vendor": "Contoso Inks", "total": "80 euros", "currency": "EUR"}',
  '{"vendor": "Contoso Inks", "total": 80, "currency": "EUR"}',
  '{"total": 300, "currency": "CNY"}',
  '{"total": 300, "currency": "CNY"}',
];

const server = createServer((request, response) => {
  const message = { role: "assistant", content: outputs.shift() };
  response.setHeader("content-type", "application/json");
  response.end(
    JSON.stringify({
      model: "simulated",
      choices: [{ index: 0, message, finish_reason: "stop" }],
      usage: { prompt_tokens: 300, completion_tokens: 20, total_tokens: 320 },
    }),
  );
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");

export const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
