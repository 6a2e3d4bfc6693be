// All that an app needs: OpenInference's spans, sent to `parsewatch receive` on localhost:4318.
// OTEL_EXPORTER_OTLP_ENDPOINT names another address.
import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as callbackManager from "@langchain/core/callbacks/manager";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

export const tracing = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "billing" }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
tracing.register();
new LangChainInstrumentation().manuallyInstrument(callbackManager);
