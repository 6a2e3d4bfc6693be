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
    "time" bigint NOT NULL,
    stage text DEFAULT 'sent'::text NOT NULL,
    start bigint,
    usual_rate double precision,
    held_until bigint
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
    detail text,
    fingerprint bytea,
    cache_read_tokens integer,
    cache_write_tokens integer,
    provider text,
    served_model text,
    trace_id bytea,
    labels bytea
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
    retry_ms double precision NOT NULL,
    first_time bigint,
    last_time bigint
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
    latency_ms double precision NOT NULL,
    cache_read_tokens bigint DEFAULT '0'::bigint NOT NULL,
    cache_write_tokens bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.parsewatch_drops (
    key bytea NOT NULL,
    "time" bigint NOT NULL,
    count bigint NOT NULL,
    reason text NOT NULL
);
CREATE TABLE public.parsewatch_failure_types (
    id integer NOT NULL,
    key text NOT NULL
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
    key bytea NOT NULL,
    slice_id integer,
    day integer,
    fingerprint bytea
);
CREATE TABLE public.parsewatch_recent_calls (
    width integer NOT NULL,
    minute integer NOT NULL,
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
CREATE TABLE public.parsewatch_recent_findings (
    width integer NOT NULL,
    minute integer NOT NULL,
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
CREATE TABLE public.parsewatch_recent_retries (
    width integer NOT NULL,
    minute integer NOT NULL,
    retry_kind_id integer NOT NULL,
    slice_id integer NOT NULL,
    attempts integer NOT NULL,
    recovered integer NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    latency_ms double precision NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL
);
CREATE TABLE public.parsewatch_retry_kinds (
    id integer NOT NULL,
    first_week integer NOT NULL,
    number text NOT NULL,
    category text NOT NULL,
    mechanism text NOT NULL,
    retry_model text NOT NULL,
    temperature text NOT NULL,
    provider text DEFAULT ''::text NOT NULL,
    served_model text DEFAULT ''::text NOT NULL,
    stamp bigint
);
CREATE TABLE public.parsewatch_schemas (
    digest text NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.parsewatch_sightings (
    kind smallint NOT NULL,
    span integer NOT NULL,
    page bigint NOT NULL,
    hashes bytea NOT NULL,
    places bytea NOT NULL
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
    type integer,
    untitled text DEFAULT ''::text NOT NULL,
    stamp bigint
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
    hash_key_id text NOT NULL,
    stamp bigint
);
CREATE TABLE public.parsewatch_statuses (
    id integer NOT NULL,
    type integer NOT NULL,
    "time" bigint NOT NULL,
    until bigint,
    app text NOT NULL,
    chain text NOT NULL,
    status text NOT NULL,
    note text NOT NULL
);
CREATE TABLE public.parsewatch_tallies (
    key bytea NOT NULL,
    "time" bigint NOT NULL,
    count bigint NOT NULL,
    app text NOT NULL,
    kind text NOT NULL,
    place text NOT NULL
);
CREATE TABLE public.parsewatch_version (
    version_num character varying(32) NOT NULL
);
COPY public.parsewatch_announcements (name, "time", stage, start, usual_rate, held_until) FROM stdin;
due	1798192800000000	due	1798192200000000	0.02	1798193400000000
over	1798192800000000	over	\N	\N	\N
sent	1798192800000000	sent	\N	\N	\N
\.
COPY public.parsewatch_calls ("time", hash_bucket, latency_ms, temperature, input_tokens, output_tokens, slice_id, signature_id, sample_weight, outcome, key, input_hash, finish_reason, prompt_measures, detail, fingerprint, cache_read_tokens, cache_write_tokens, provider, served_model, trace_id, labels) FROM stdin;
1797843600000000	89369929838615	412.5	0.2	40	12	1	\N	1	0	\\x00000000000000000000000000000000	\\x0eebf01783186f30fe9404eb0a9caf7050e1f5cb17c5f357a3f76f7722523d42	stop	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}]}	\\x969819499372ec9c	16	8	azure	gpt-4o	\\x780af7651916cd43dd8448eb211c80319c	\N
1798025040000000	89380071428139	412.5	0.2	40	12	1	3	1	1	\\x1cc0384de5a7acf288ad6412c7797064	\\x6b68502bb4ea59dec7ad801699dd505c3badfd196bfb59b91cb5b4cf219434bf	stop	\\x980601020000000000	{"attempts":[{"ok":false,"output":"{'name': 'x', 'credit': 1}","findings":[{"category":"syntax.non_json_dialect","start":1,"end":7,"shape":"single_quotes"}],"repairable":true,"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8,"repaired":true}],"signatures":[3],"id":"repaired"}	\\x96981949640f5464	16	8	azure	gpt-4o	\N	\N
1798016400000000	89382502408848	412.5	0.2	40	12	1	\N	1	0	\\x24bf0c55edddc262f81091fcbe695046	\\xfc4e229077a504359c56e163792bc9ad930546046c99cac92b78d0fd6362b5b2	stop	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}],"id":"plain"}	\\x9698194917dd8f51	16	8	azure	gpt-4o	\\x75b7ad6b71692043318448eb211c80319c	\N
1798102800000000	89385785009963	412.5	0.2	40	12	1	4	1	0	\\x2d9f386ddb5829cc427a1323e35ffce4	\\xbff6a72bdcb8dc16843c632719edf9c981d3da43f63d7071fd5c834c78c5ac16	length	\\x980401020000000000	{"attempts":[{"ok":true,"output":"{\\"credit\\": 3, \\"name\\": \\"数据","findings":[{"category":"response.truncated","start":0,"end":25,"shape":"token_limit"}],"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"length","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}],"signatures":[4],"id":"silent"}	\\x96981949152631c8	16	8	azure	gpt-4o	\N	\\x81a6e7a79fe688b7aae695b0e68dae203d2031
1797930000000000	89375311354094	412.5	0.2	40	12	1	\N	0	0	\\x49e1f1433f866e19ca6e9181e0ab69f0	\\x4faf58ee1afb01006a768b1d727841423293b24ff629d1c3c3db3da82c2eb391	stop	\\x980401020000000000	{"attempts":[{"ok":true,"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}],"id":"labelled"}	\\x96981949ee6b8a41	16	8	azure	gpt-4o	\N	\\x81a674656e616e74a461636d65
1797938640000000	89376968511141	412.5	0.2	40	12	1	2	1	2	\\x7cce818c15de624a6c2783e7da1b59a7	\\xb2758ea58cf14103d80eded77628ca18a014433bf5aa494cef18779d5ba5adc5	stop	\\x980601020000000000	{"attempts":[{"ok":false,"output":"No \\u0000 JSON","findings":[{"category":"response.wrong_format","start":0,"end":9,"shape":"prose"}],"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}],"signatures":[2],"id":"prose"}	\\x969819491e2beaf4	16	8	azure	gpt-4o	\N	\\x82a674656e616e74a461636d65a475736572b95b656d61696c5d202362336161346530643432616139303632
1798189200000000	89387883012068	412.5	0.2	40	12	1	5	1	1	\\x93b62db7d40a782a44d75d04a044213e	\\x3d039fe4672ccda45feef9479b8186afaaf4f978b6b770e99d2761d97d654d5f	stop	\\x980401020000000000	{"attempts":[{"ok":false,"output":"{\\"name\\": \\"[email]\\", \\"credit\\": \\"3学分\\"}","findings":[{"category":"value.unit_in_number","field":"credit","start":30,"end":35,"shape":"unit","detail":"学分"}],"masked":true,"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8},{"ok":true,"output":"{\\"name\\": \\"数据结构\\", \\"credit\\": 3}","model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8,"mechanism":"with_retry"}],"signatures":[5],"id":"retried"}	\\x9698194928392bd5	16	8	azure	gpt-4o	\\x7472657175657374203831	\\x82a674656e616e74a461636d65aa726571756573745f6964a4722d3831
1797852240000000	89371039130391	412.5	0.2	40	12	1	\N	1	2	\\xdb43b27213ba5a8bb798b9e9599c316b	\\x510a63176ea411427954cd630667849a8ecd5e41b37fd46ba871249fe390a84c	stop	\\x980601020000000000	{"attempts":[{"ok":false,"output":"","error":"Error code: 429 - slow down","findings":[{"category":"provider.rate_limit","shape":"rate"}],"model":"small","provider":"azure","served_model":"gpt-4o","temperature":0.2,"finish_reason":"stop","latency_ms":412.5,"input_tokens":40,"output_tokens":12,"cache_read_tokens":16,"cache_write_tokens":8}],"signatures":[1],"id":"outage"}	\\x96981949eaea35c4	16	8	azure	gpt-4o	\N	\N
\.
COPY public.parsewatch_daily_calls (day, slice_id, calls, responded, rejected, silent, first_try, recovered, repaired, failed, provider_errors, input_tokens, output_tokens, retry_tokens, latency_ms, retry_ms, first_time, last_time) FROM stdin;
20808	1	2	1	0	0	1	0	0	1	1	80	24	0	825	0	1797843600000000	1797852240000000
20809	1	3	3	1	0	2	0	0	1	0	120	36	0	1237.5	0	1797930000000000	1797947280000000
20810	1	2	2	1	0	1	1	1	0	0	80	24	0	825	0	1798016400000000	1798025040000000
20811	1	1	1	0	1	1	0	0	0	0	40	12	0	412.5	0	1798102800000000	1798102800000000
20812	1	1	1	1	0	0	1	0	0	0	80	24	52	825	412.5	1798189200000000	1798189200000000
\.
COPY public.parsewatch_daily_findings (day, signature_id, slice_id, calls, silent, retried, recovered, repairable, mentions, in_field, provider_errors, tokens, retry_tokens, retry_ms) FROM stdin;
20808	1	1	0	0	0	0	0	0	0	1	0	0	0
20809	2	1	1	0	0	0	0	1	1	0	52	0	0
20810	3	1	1	0	0	1	1	1	1	0	52	0	0
20811	4	1	1	1	0	0	0	1	1	0	52	0	0
20812	5	1	1	0	1	1	0	1	1	0	52	52	412.5
\.
COPY public.parsewatch_daily_retries (day, retry_kind_id, slice_id, attempts, recovered, input_tokens, output_tokens, latency_ms, cache_read_tokens, cache_write_tokens) FROM stdin;
20812	1	1	1	1	40	12	412.5	16	8
\.
COPY public.parsewatch_drops (key, "time", count, reason) FROM stdin;
\\xdddddddddddddddddddddddddddddddd	1798192800000000	2	the warehouse refused it
\.
COPY public.parsewatch_failure_types (id, key) FROM stdin;
5	t3fdfaa681e6
1	t07870d30bcc
2	tb49975921f2
3	t94945210c46
4	t56fd755e9a1
\.
COPY public.parsewatch_predictors (version, "time", metrics, model) FROM stdin;
1	1798192800000000	{"responses":8,"last_day":20812,"stages":[{"stage":"prompt","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":6,"judged_on":1,"classifier":null,"baseline":null},{"stage":"stream","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":5,"judged_on":1,"classifier":null,"baseline":null},{"stage":"output","in_use":false,"note":"There are too few failures, or too few successes, to learn from.","trained_on":5,"judged_on":1,"classifier":null,"baseline":null}]}	\\x789cbd94cb6e1b310c45ff456ba3a0de52b65df51be22c288a0c5c34b63b1e2f8ac0ff5edae923349a6d77020f87142fefe8d5c96179c1d53df88da3c379bf9edcc3ab2b12903c528a10dcc363fd049bf8099e36aec5307d4801428816a452b25009d8ab01e4a5438fd8d1a777e0b271a7159ff9daee7ade3def6f9d4febc2f8f27feeb071409acd59bca76ba9a000dec09ca956aaa5201be067463fc007966440a2d9a10512cadd809abcaf7544a46c7bf4ee138e1929a662c12c31d698244ffbc56858b30693f46c006105df586228e50e602c1e11679f7640ee75f06482280abc02ff36a00f9d422daa7bb760f2ec43b28c4906e86d901a03330c038ae7120246698216a884cd13b5142da83ec53118c0a76c40cb589b8fa14da916e860496a431e6000099314f54e245b8a455ac756086ef6f90ba4712b7594c87007b04d88baf339ca3ba0b63d9cd7e379fd875bcb476e2d1fb9b57ce4d6bfe0ce17f1cf323349aad2021080751220f89a1b4f6f818a9c7c292a040603b8c7ccbe07c181d6f8a9a5dc5b4c88bfb7fc0be87d67f5043d05235bf058a8ce11075b8ba51a4b6c33701431a5922a1fa0973273342077e296905381649da4b236955020d91eba8fd692ae541add3909263353506d0cc0dcc6180166cad6304337e5130812780ba452cf238758ecaf4271e85f94284a2816f44139b7d0f1ce627a211d71c8c47ee73d9fa19458590bbe93e472b93ed7fb75417a7bb16b021662207f6bf9e88e3f26eed71db98d7bddba75b77ee3ad7bd8bacf87f372e22f7b396cdd46c18fe35bfc30be32adb7d8c2dfcfbb85a7c61fb76e8f2f7c0b9386769af1a4e7e37238f2b2eef8a449afbf93aea73f05f525dfed9fb7eef2ee5393b0dbaffccc8b665c2eee4947fa094f75ab46
\.
COPY public.parsewatch_properties (name, value) FROM stdin;
recent_since	29966880
pruned_calls	1
erased	{"calls_of_slice":{"1":1},"slices":[],"signatures":[],"quoting":[]}
warehouse_id	81eb05794dde42f3b8e1977dbc61fd96
\.
COPY public.parsewatch_pruned_calls (key, slice_id, day, fingerprint) FROM stdin;
\\x457af96e07ce331cc22a30333bad5ef5	1	20809	\\x969819499440793e
\.
COPY public.parsewatch_recent_calls (width, minute, slice_id, calls, responded, rejected, silent, first_try, recovered, repaired, failed, provider_errors, input_tokens, output_tokens, retry_tokens, latency_ms, retry_ms) FROM stdin;
1	29966940	1	1	1	0	0	1	0	0	0	0	40	12	0	412.5	0
1	29967084	1	1	1	1	0	0	1	1	0	0	40	12	0	412.5	0
1	29968380	1	1	1	0	1	1	0	0	0	0	40	12	0	412.5	0
1	29969820	1	1	1	1	0	0	1	0	0	0	80	24	52	825	412.5
60	29966940	1	1	1	0	0	1	0	0	0	0	40	12	0	412.5	0
60	29967060	1	1	1	1	0	0	1	1	0	0	40	12	0	412.5	0
60	29968380	1	1	1	0	1	1	0	0	0	0	40	12	0	412.5	0
60	29969820	1	1	1	1	0	0	1	0	0	0	80	24	52	825	412.5
\.
COPY public.parsewatch_recent_findings (width, minute, signature_id, slice_id, calls, silent, retried, recovered, repairable, mentions, in_field, provider_errors, tokens, retry_tokens, retry_ms) FROM stdin;
1	29967084	3	1	1	0	0	1	1	1	1	0	52	0	0
1	29968380	4	1	1	1	0	0	0	1	1	0	52	0	0
1	29969820	5	1	1	0	1	1	0	1	1	0	52	52	412.5
60	29967060	3	1	1	0	0	1	1	1	1	0	52	0	0
60	29968380	4	1	1	1	0	0	0	1	1	0	52	0	0
60	29969820	5	1	1	0	1	1	0	1	1	0	52	52	412.5
\.
COPY public.parsewatch_recent_retries (width, minute, retry_kind_id, slice_id, attempts, recovered, input_tokens, output_tokens, latency_ms, cache_read_tokens, cache_write_tokens) FROM stdin;
1	29969820	1	1	1	1	40	12	412.5	16	8
60	29969820	1	1	1	1	40	12	412.5	16	8
\.
COPY public.parsewatch_retry_kinds (id, first_week, number, category, mechanism, retry_model, temperature, provider, served_model, stamp) FROM stdin;
1	2973	2	value.unit_in_number	with_retry	small	0.2	azure	gpt-4o	1981266129270594534
\.
COPY public.parsewatch_schemas (digest, text) FROM stdin;
b1a81049d0cd949b	{"title":"CourseInfo","type":"object","required":["name","credit"],"properties":{"name":{"type":"string"},"credit":{"type":"integer"}}}
\.
COPY public.parsewatch_sightings (kind, span, page, hashes, places) FROM stdin;
0	2996406	0	\\x7e1347a4	\\x0a000000
0	2996694	0	\\x52f9c0bb	\\x0a000000
0	2996982	0	\\x3c877f2d	\\x0a000000
1	2996564	0	\\x1139c661	\\x0e000000
2	2996550	0	\\xf7b8e8f5	\\x0a000000
2	2996564	0	\\xf7b8e8f5	\\x0e000000
2	2996838	0	\\xb05aabec	\\x0a000000
2	2996982	0	\\xf7b8e8f536e8e18d	\\x0a0000000a000000
\.
COPY public.parsewatch_signatures (id, first_week, schema, category, field, shape, detail, evidence, type, untitled, stamp) FROM stdin;
1	2973	CourseInfo	provider.rate_limit		rate			5		7330104492414321512
2	2973	CourseInfo	response.wrong_format		prose		No � JSON	1		2540286202461243380
3	2973	CourseInfo	syntax.non_json_dialect		single_quotes		'name'	2		3307883146000549876
4	2973	CourseInfo	response.truncated		token_limit		{"credit": 3, "name": "数据	3		2293728084067143609
5	2973	CourseInfo	value.unit_in_number	credit	unit	学分	"3学分"	4		3475471798007122373
\.
COPY public.parsewatch_slices (id, first_week, app, chain, model, prompt_version, schema, schema_digest, parser, hash_key_id, stamp) FROM stdin;
1	2973	default	course_info	small	v1	CourseInfo	b1a81049d0cd949b	pydantic	96981949	1037201253634302606
\.
COPY public.parsewatch_statuses (id, type, "time", until, app, chain, status, note) FROM stdin;
1	1	1798192740000000	1798797540000000	default	course_info	muted	
2	1	1798192800000000	\N	default	course_info	open	
3	3	1798192740000000	\N	default	course_info	resolved	Prompt two: 不要单位
\.
COPY public.parsewatch_tallies (key, "time", count, app, kind, place) FROM stdin;
\\xaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa	1798192800000000	7	default	chat	support
\\xbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb	1798192800000000	3	default	unjudged	course_info
\.
COPY public.parsewatch_version (version_num) FROM stdin;
0002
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
ALTER TABLE ONLY public.parsewatch_failure_types
    ADD CONSTRAINT parsewatch_failure_types_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_predictors
    ADD CONSTRAINT parsewatch_predictors_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.parsewatch_properties
    ADD CONSTRAINT parsewatch_properties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.parsewatch_pruned_calls
    ADD CONSTRAINT parsewatch_pruned_calls_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_recent_calls
    ADD CONSTRAINT parsewatch_recent_calls_pkey PRIMARY KEY (width, minute, slice_id);
ALTER TABLE ONLY public.parsewatch_recent_findings
    ADD CONSTRAINT parsewatch_recent_findings_pkey PRIMARY KEY (width, minute, signature_id, slice_id);
ALTER TABLE ONLY public.parsewatch_recent_retries
    ADD CONSTRAINT parsewatch_recent_retries_pkey PRIMARY KEY (width, minute, retry_kind_id, slice_id);
ALTER TABLE ONLY public.parsewatch_retry_kinds
    ADD CONSTRAINT parsewatch_retry_kinds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_schemas
    ADD CONSTRAINT parsewatch_schemas_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.parsewatch_sightings
    ADD CONSTRAINT parsewatch_sightings_pkey PRIMARY KEY (kind, span, page);
ALTER TABLE ONLY public.parsewatch_signatures
    ADD CONSTRAINT parsewatch_signatures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_slices
    ADD CONSTRAINT parsewatch_slices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_statuses
    ADD CONSTRAINT parsewatch_statuses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.parsewatch_tallies
    ADD CONSTRAINT parsewatch_tallies_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.parsewatch_version
    ADD CONSTRAINT parsewatch_version_pkc PRIMARY KEY (version_num);
CREATE INDEX parsewatch_calls_by_hash ON public.parsewatch_calls USING btree (hash_bucket) WHERE (hash_bucket IS NOT NULL);
CREATE INDEX parsewatch_calls_by_signature ON public.parsewatch_calls USING btree (signature_id, "time") WHERE (signature_id IS NOT NULL);
CREATE INDEX parsewatch_calls_by_slice ON public.parsewatch_calls USING btree (slice_id, "time");
CREATE INDEX parsewatch_calls_detailed ON public.parsewatch_calls USING btree (slice_id, "time") WHERE (detail IS NOT NULL);
CREATE UNIQUE INDEX parsewatch_failure_types_by_key ON public.parsewatch_failure_types USING btree (key);
CREATE INDEX parsewatch_tallies_by_time ON public.parsewatch_tallies USING btree ("time");
