SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.parsewatch_announcements (
    name text NOT NULL,
    "time" bigint NOT NULL
);
CREATE TABLE public.parsewatch_calls (
    "time" bigint NOT NULL,
    hash_bucket bigint,
    latency_ms double precision,
    temperature double precision,
    input_tokens integer,
    output_tokens integer,
    slice_id integer NOT NULL,
    signature_id integer,
    sample_weight integer NOT NULL,
    outcome smallint NOT NULL,
    key bytea NOT NULL,
    input_hash bytea,
    finish_reason text,
    prompt_measures bytea,
    detail text
);
CREATE TABLE public.parsewatch_daily_calls (
    day integer NOT NULL,
    slice_id integer NOT NULL,
    calls integer NOT NULL,
    responded integer NOT NULL,
    rejected integer NOT NULL,
    silent integer NOT NULL,
    first_try integer NOT NULL,
    recovered integer NOT NULL,
    repaired integer NOT NULL,
    failed integer NOT NULL,
    provider_errors integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    retry_tokens bigint NOT NULL,
    latency_ms double precision NOT NULL,
    retry_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_daily_findings (
    day integer NOT NULL,
    signature_id integer NOT NULL,
    slice_id integer NOT NULL,
    calls integer NOT NULL,
    silent integer NOT NULL,
    retried integer NOT NULL,
    recovered integer NOT NULL,
    repairable integer NOT NULL,
    mentions integer NOT NULL,
    in_field integer NOT NULL,
    provider_errors integer NOT NULL,
    tokens bigint NOT NULL,
    retry_tokens bigint NOT NULL,
    retry_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_daily_retries (
    day integer NOT NULL,
    retry_kind_id integer NOT NULL,
    slice_id integer NOT NULL,
    attempts integer NOT NULL,
    recovered integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    latency_ms double precision NOT NULL
);
CREATE TABLE public.parsewatch_drops (
    key bytea NOT NULL,
    "time" bigint NOT NULL,
    count bigint NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.parsewatch_predictors (
    version integer NOT NULL,
    "time" bigint NOT NULL,
    metrics text NOT NULL,
    model bytea NOT NULL
);
CREATE TABLE public.parsewatch_properties (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.parsewatch_pruned_calls (
    key bytea NOT NULL
);
CREATE TABLE public.parsewatch_retry_kinds (
    id integer NOT NULL,
    first_week integer NOT NULL,
    number text NOT NULL,
    category text NOT NULL,
    mechanism text NOT NULL,
    retry_model text NOT NULL,
    temperature text NOT NULL
);
CREATE TABLE public.parsewatch_schemas (
    digest text NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.parsewatch_signatures (
    id integer NOT NULL,
    first_week integer NOT NULL,
    schema text NOT NULL,
    category text NOT NULL,
    field text NOT NULL,
    shape text NOT NULL,
    detail text NOT NULL,
    evidence text NOT NULL,
    type integer
);
CREATE TABLE public.parsewatch_slices (
    id integer NOT NULL,
    first_week integer NOT NULL,
    app text NOT NULL,
    chain text NOT NULL,
    model text NOT NULL,
    prompt_version text NOT NULL,
    schema text NOT NULL,
    schema_digest text NOT NULL,
    parser text NOT NULL,
    hash_key_id text NOT NULL
);
CREATE TABLE public.parsewatch_version (
    version_num character varying(32) NOT NULL
);
COPY public.parsewatch_announcements (name, "time") FROM stdin;
\.
COPY public.parsewatch_calls ("time", hash_bucket, latency_ms, temperature, input_tokens, output_tokens, slice_id, signature_id, sample_weight, outcome, key, input_hash, finish_reason, prompt_measures, detail) FROM stdin;
1797843600000000	89370674271063	\N	\N	\N	\N	1	1	1	2	\\x06d7863dadd6660e406aee28c478ca2c	\\x3b4b1357b66af301956ffa5afeec2d23e6f21f04026f5c87a28273822ad53d5a	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"credit\\": \\"3学分\\"}","findings":[{"category":"value.unit_in_number","field":"credit","start":11,"end":16,"shape":"unit","detail":"学分"}]}],"signatures":[1],"id":"call-0"}
1797843605000000	89369797277488	\N	\N	\N	\N	4	\N	1	0	\\x0bd0a0935ab8dfd81b5c6da4d5a83d94	\\x07053730faf1655cc87f85bce760bd93527c07e85238c948abcd943ba81e86d0	Zelda Quorvane	\\x985001000000000000	{"attempts":[{"ok":true,"output":"{\\"a\\": 1}","model":"for Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil.","finish_reason":"Zelda Quorvane"}],"id":"id of Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil."}
1797843602000000	89372229514746	\N	\N	\N	\N	1	1	1	2	\\x10bb5d6fe507caa5ae455a215f250a5e	\\x97fe35fa2178cc38fe4dcc0b8ad0ed0fd2217b60ff2ba35b32a36b76145121e3	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"credit\\": \\"3学分\\"}","findings":[{"category":"value.unit_in_number","field":"credit","start":11,"end":16,"shape":"unit","detail":"学分"}]}],"signatures":[1],"id":"call-2"}
1797843606000000	89370180145855	\N	\N	\N	\N	5	4	1	2	\\x2a9efbdc2b386fbe9bd0da7fbc0b3b8e	\\x1dd752bf047bb7fd3fac80f28373a03af38cb49bde0303a8cebf1ece95a036ee	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"credit\\": \\"<password>Quorvane77</password>\\"}","findings":[{"category":"value.number_format","field":"credit","start":11,"end":44,"shape":"words"}]},{"ok":false,"output":"{}","findings":[{"category":"shape.missing_field","field":"credit","start":0,"end":2}],"model":"Zelda Quorvane of Tu","mechanism":"Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil."}],"signatures":[4,5],"id":"call-6"}
1797843609000000	89373155410671	\N	\N	\N	\N	6	6	1	2	\\x4637d8766b87ae14bf15f52888a01200	\\xcf2e42efe200ff0479e33b9bf2cd7319a31269a036001ad3bce0877140ccbe87	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"to\\": \\"x\\"}","findings":[{"category":"value.enum_miss","field":"to","start":7,"end":10,"shape":"other"}]}],"signatures":[6],"id":"call-9"}
1797843603000000	89373673095744	\N	\N	\N	\N	2	2	1	2	\\x97b6350d7eb6f8e5abc6c5de8ca59823	\\xee0982404820ffbe8a47b3338d9b32b9d40ce7552f2624b3aa4c4aa46edf2a5c	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{}","findings":[{"category":"shape.missing_field","field":"Quorvane","start":0,"end":2}]}],"signatures":[2],"id":"call-3"}
1797843608000000	89371244750076	\N	\N	\N	\N	6	6	1	2	\\xa762486d9e810cc33daa0631864b305b	\\x5d4be4fc9cd2af4ac89572bed032b5cbecd6cc0577eb1febd56c8c0772362f3c	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"to\\": \\"x\\"}","findings":[{"category":"value.enum_miss","field":"to","start":7,"end":10,"shape":"other"}]}],"signatures":[6],"id":"call-8"}
1797843604000000	89370716917999	\N	\N	\N	\N	3	3	1	2	\\xb2d9df5a1b82e44e262efad273d6d39a	\\x3dd5d0ef6e9e415f2cfa76730735273632d2c6ca44bd7009c6b9345643c39946	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"a\\": 1}","error":"no account for Zelda Quorvane of Tumble Lane owes the lantern gui","findings":[{"category":"other","shape":"message","detail":"no account for Zelda Quorvane of Tumble Lane owes the lantern gui"}]}],"signatures":[3],"id":"call-4"}
1797843607000000	89370654266964	\N	\N	\N	\N	6	6	1	2	\\xba6d66ec240415d7adf5e753742388e6	\\x3a19d6541880b2b94b4c7bba025daff3cfe78657726c8bdc06fc230a933594f1	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"to\\": \\"x\\"}","findings":[{"category":"value.enum_miss","field":"to","start":7,"end":10,"shape":"other"}]}],"signatures":[6],"id":"call-7"}
1797843601000000	89371019715049	\N	\N	\N	\N	1	1	1	2	\\xe6a6bca2753a5be149e96b7d5c4365c6	\\x4fe221e9b7ffceb711425964cb690e82b0861d9baba769d194c26fa9c3475d48	\N	\\x985001000000000000	{"attempts":[{"ok":false,"output":"{\\"credit\\": \\"3学分\\"}","findings":[{"category":"value.unit_in_number","field":"credit","start":11,"end":16,"shape":"unit","detail":"学分"}]}],"signatures":[1],"id":"call-1"}
\.
COPY public.parsewatch_daily_calls (day, slice_id, calls, responded, rejected, silent, first_try, recovered, repaired, failed, provider_errors, input_tokens, output_tokens, retry_tokens, latency_ms, retry_ms) FROM stdin;
20808	1	3	3	3	0	0	0	0	3	0	0	0	0	0	0
20808	2	1	1	1	0	0	0	0	1	0	0	0	0	0	0
20808	3	1	1	1	0	0	0	0	1	0	0	0	0	0	0
20808	4	1	1	0	0	1	0	0	0	0	0	0	0	0	0
20808	5	1	1	1	0	0	0	0	1	0	0	0	0	0	0
20808	6	3	3	3	0	0	0	0	3	0	0	0	0	0	0
\.
COPY public.parsewatch_daily_findings (day, signature_id, slice_id, calls, silent, retried, recovered, repairable, mentions, in_field, provider_errors, tokens, retry_tokens, retry_ms) FROM stdin;
20808	1	1	3	0	0	0	0	3	3	0	0	0	0
20808	2	2	1	0	0	0	0	1	1	0	0	0	0
20808	3	3	1	0	0	0	0	1	1	0	0	0	0
20808	4	5	1	0	1	0	0	1	1	0	0	0	0
20808	6	6	3	0	0	0	0	3	3	0	0	0	0
\.
COPY public.parsewatch_daily_retries (day, retry_kind_id, slice_id, attempts, recovered, input_tokens, output_tokens, latency_ms) FROM stdin;
20808	1	5	1	0	0	0	0
\.
COPY public.parsewatch_drops (key, "time", count, reason) FROM stdin;
\.
COPY public.parsewatch_predictors (version, "time", metrics, model) FROM stdin;
1	1798915076379555	{"responses":10,"last_day":20808,"stages":[{"stage":"prompt","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":9,"judged_on":1,"classifier":null,"baseline":null},{"stage":"stream","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":9,"judged_on":1,"classifier":null,"baseline":null},{"stage":"output","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":9,"judged_on":1,"classifier":null,"baseline":null}]}	\\x789ccd92c18edb2010865f0571b622c0d8c139b5eaa9520fadd453e31c308cb3b40e7831ee7615e5dd3bd8ddb6d94df7dc13301f33f3ff3067da8778d289ee78414d987d9ae8ee4c55292c175230214abadb73b66145b3618782965c0ad3282dba8621697e83edb6e45c3742973520a811d40bd05bddd84a6a26aaea0ad48a59630db36072931241b90023a4d456192c750d2a5ef75b534a6954eec111b0b5542f9595285ab3fa0a34c6a80a0c03d5cbbfc0a5a053d247c8662fd9b84f519bd53b74b231827795b50253f6747cb4da27676841cf2d4d2e0dd0d25d4b3f3af3ada5454bc7184688c9c184f17c25ac2bf8f984bb7d4befe710bf6b0f6fe0873e8d036c4c4072b85c2ef450fcbbc3bb30c709defb3e2c7dd2e3b8c643f7154c5a6211ee6717c1ae7d0cee1c82c30d554f6c51f854c9f90447884b290b93896e4c2ef8b5fb923015e4c1a5bb3027a2c9ec738597b2fd3c0caf1979dbe5fc2f30584d3efd7a0b127af279bef9804f57d6d3735db7ca9cba01c887e5f80013497740065402d193e3ec064b70cc311a01d04d8e4f392fb86193edbc78c73f020e68354f77895354292e4aa85e1d8afff9cbd047572bd8d65c58c5e0998fe50f71247f02e1454f2b
\.
COPY public.parsewatch_properties (name, value) FROM stdin;
warehouse_id	c903d6aa972842d69d856df72e0793fa
\.
COPY public.parsewatch_pruned_calls (key) FROM stdin;
\.
COPY public.parsewatch_retry_kinds (id, first_week, number, category, mechanism, retry_model, temperature) FROM stdin;
1	2973	2	value.number_format	Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil.	Zelda Quorvane of Tu	
\.
COPY public.parsewatch_schemas (digest, text) FROM stdin;
cdadc90e55669a25	{"title":"CourseInfo","type":"object","required":["credit"],"properties":{"credit":{"type":"integer","description":"Credits, without a unit"}}}
4343b09336bf8f44	{"title":"About Zelda Quorvane of Tu","properties":{"Quorvane":{"description":"Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil."}},"required":["Quorvane"]}
b1eba6e0ca0d5d6c	{"title":"Pick","properties":{"to":{"enum":["quorvane@example.com"]}}}
\.
COPY public.parsewatch_signatures (id, first_week, schema, category, field, shape, detail, evidence, type) FROM stdin;
1	2973	CourseInfo	value.unit_in_number	credit	unit	学分	"3学分"	1
6	2973	Pick	value.enum_miss	to	other		"x"	2
2	2973	About Zelda Quorvane of Tu	shape.missing_field	Quorvane			{}	3
3	2973		other		message	no account for Zelda Quorvane of Tumble Lane owes the lantern gui		4
4	2973	CourseInfo	value.number_format	credit	words		"<password>Quorvane77</password>"	5
5	2973	CourseInfo	shape.missing_field	credit			{}	6
\.
COPY public.parsewatch_slices (id, first_week, app, chain, model, prompt_version, schema, schema_digest, parser, hash_key_id) FROM stdin;
1	2973	default	课程 extraction			CourseInfo	cdadc90e55669a25	pydantic	3b3f0f1d
2	2973	default	debts			About Zelda Quorvane of Tu	4343b09336bf8f44	pydantic	3b3f0f1d
3	2973	default	debts					pydantic	3b3f0f1d
4	2973	quorvane@example.com	ask: Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil.	for Zelda Quorvane of Tumble Lane owes the lantern guild for three winters of oil.	Zelda Quorvane of Tumble Lane 			pydantic	3b3f0f1d
5	2973	default	debts			CourseInfo	cdadc90e55669a25	pydantic	3b3f0f1d
6	2973	default	debts			Pick	b1eba6e0ca0d5d6c	pydantic	3b3f0f1d
\.
COPY public.parsewatch_version (version_num) FROM stdin;
0001
\.
ALTER TABLE ONLY public.parsewatch_announcements
    ADD CONSTRAINT parsewatch_announcements_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.parsewatch_calls
    ADD CONSTRAINT parsewatch_calls_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_daily_calls
    ADD CONSTRAINT parsewatch_daily_calls_pkey PRIMARY KEY (day, slice_id);
ALTER TABLE ONLY public.parsewatch_daily_findings
    ADD CONSTRAINT parsewatch_daily_findings_pkey PRIMARY KEY (day, signature_id, slice_id);
ALTER TABLE ONLY public.parsewatch_daily_retries
    ADD CONSTRAINT parsewatch_daily_retries_pkey PRIMARY KEY (day, retry_kind_id, slice_id);
ALTER TABLE ONLY public.parsewatch_drops
    ADD CONSTRAINT parsewatch_drops_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_predictors
    ADD CONSTRAINT parsewatch_predictors_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.parsewatch_properties
    ADD CONSTRAINT parsewatch_properties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.parsewatch_pruned_calls
    ADD CONSTRAINT parsewatch_pruned_calls_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_retry_kinds
    ADD CONSTRAINT parsewatch_retry_kinds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_schemas
    ADD CONSTRAINT parsewatch_schemas_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.parsewatch_signatures
    ADD CONSTRAINT parsewatch_signatures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_slices
    ADD CONSTRAINT parsewatch_slices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_version
    ADD CONSTRAINT parsewatch_version_pkc PRIMARY KEY (version_num);
CREATE INDEX parsewatch_calls_by_hash ON public.parsewatch_calls USING btree (hash_bucket) WHERE (hash_bucket IS NOT NULL);
CREATE INDEX parsewatch_calls_by_signature ON public.parsewatch_calls USING btree (signature_id, "time") WHERE (signature_id IS NOT NULL);
CREATE INDEX parsewatch_calls_by_slice ON public.parsewatch_calls USING btree (slice_id, "time");
CREATE INDEX parsewatch_calls_detailed ON public.parsewatch_calls USING btree (slice_id, "time") WHERE (detail IS NOT NULL);
