// Start `parsewatch receive`, then run `npm install && node invoices.js` here.
import { StructuredOutputParser } from "@langchain/core/output_parsers";
import { ChatPromptTemplate } from "@langchain/core/prompts";
import { ChatOpenAI } from "@langchain/openai";
import { z } from "zod";
import { baseURL } from "./mock_model.js";
import { tracing } from "./tracing.js";

const parser = StructuredOutputParser.fromZodSchema(
  z.object({ vendor: z.string(), total: z.number(), currency: z.enum(["USD", "EUR", "CNY"]) }),
);
const prompt = await ChatPromptTemplate.fromMessages([
  ["system", "{format}"],
  ["human", "{text}"],
]).partial({ format: parser.getFormatInstructions() });
const model = new ChatOpenAI({ model: "simulated", apiKey: "none", configuration: { baseURL } });
const chain = prompt.pipe(model).pipe(parser).withRetry({ stopAfterAttempt: 2 });

for (const text of [
  "Northwind Paper bills 1,200.50 dollars.",
  "Contoso Inks bills 80 euros.",
  "300 yuan is due by Friday.",
]) {
  console.log(await chain.invoke({ text }, { runName: "invoice" }).catch(() => "failed"));
}
await tracing.shutdown();
