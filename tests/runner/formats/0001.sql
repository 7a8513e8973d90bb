BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE approval (
	source VARCHAR NOT NULL, 
	pull VARCHAR NOT NULL, 
	who VARCHAR NOT NULL, 
	"commit" VARCHAR NOT NULL, 
	base VARCHAR NOT NULL, 
	tip VARCHAR NOT NULL, 
	cut VARCHAR, 
	official BOOLEAN NOT NULL, 
	at TEXT NOT NULL, 
	PRIMARY KEY (source)
);
INSERT INTO "approval" VALUES('review 1','2','ann','6a9e82615f8595b2bc756fd1ba21bb19a34c4952','main','78db446afbc7f6e24218119a3471f4ef98c1f8f6',NULL,1,'"2027-01-02T10:07:31Z"');
INSERT INTO "approval" VALUES('review 2','4','ann','8031709b1c9526172471ba8446322eef6969aab7','main','6a9e82615f8595b2bc756fd1ba21bb19a34c4952',NULL,1,'"2027-01-02T10:07:34Z"');
INSERT INTO "approval" VALUES('review 4','4','bob','8440c2fe9381ecb2e29e611f52668ebb17d1b11f','main','6a9e82615f8595b2bc756fd1ba21bb19a34c4952',NULL,1,'"2027-01-02T10:07:39Z"');
CREATE TABLE blocker (
	id INTEGER NOT NULL, 
	owner VARCHAR NOT NULL, 
	subject VARCHAR NOT NULL, 
	blocker TEXT NOT NULL, 
	since TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "blocker" VALUES(4,'queue','pull-4','{"who":"ann","tag":"ChangesRequested"}','"2027-01-02T10:07:34.534944Z"');
INSERT INTO "blocker" VALUES(6,'queue','pull-4','{"name":"test","tag":"PendingCheck"}','"2027-01-02T10:07:39.483251Z"');
INSERT INTO "blocker" VALUES(7,'queue','pull-6','{"missing":1,"discounted":[],"tag":"NeedsApproval"}','"2027-01-02T10:07:42.135816Z"');
INSERT INTO "blocker" VALUES(8,'queue','pull-6','{"tag":"NoChecks"}','"2027-01-02T10:07:42.135816Z"');
INSERT INTO "blocker" VALUES(10,'queue','pull-6','{"pull":"4","tag":"BuiltOn"}','"2027-01-02T10:07:42.135816Z"');
INSERT INTO "blocker" VALUES(11,'queue','pull-6','{"key":"3","url":"http://127.0.0.1:40117/ann/p1/issues/3","tag":"WaitsForCard"}','"2027-01-02T10:07:42.135816Z"');
INSERT INTO "blocker" VALUES(12,'card-7','card-7','{"tag":"AwaitsAnswer"}','"2027-01-02T10:07:43.272428Z"');
INSERT INTO "blocker" VALUES(13,'card-8','card-8','{"tag":"AwaitsAnswer"}','"2027-01-02T10:07:44.111816Z"');
INSERT INTO "blocker" VALUES(15,'card-10','card-10','{"hold":{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"},"tag":"OnHold"}','"2027-01-02T10:07:46.411965Z"');
INSERT INTO "blocker" VALUES(16,'card-11','card-11','{"hold":{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"},"tag":"OnHold"}','"2027-01-02T10:07:46.411965Z"');
INSERT INTO "blocker" VALUES(17,'mention-card-12','card-12','{"hold":{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"},"tag":"OnHold"}','"2027-01-02T10:07:46.472889Z"');
CREATE TABLE history (
	id INTEGER NOT NULL, 
	at TEXT NOT NULL, 
	job VARCHAR NOT NULL, 
	what VARCHAR NOT NULL, 
	detail VARCHAR NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "history" VALUES(1,'"2027-01-02T10:07:29.314812Z"','card-1','queued','');
INSERT INTO "history" VALUES(2,'"2027-01-02T10:07:29.314812Z"','card-1','claiming','');
INSERT INTO "history" VALUES(3,'"2027-01-02T10:07:29.314812Z"','card-1','waited','card-1 WaitsForSlot 2027-01-02T10:07:29.314812+00:00');
INSERT INTO "history" VALUES(4,'"2027-01-02T10:07:29.404008Z"','card-1','working','');
INSERT INTO "history" VALUES(5,'"2027-01-02T10:07:29.925789Z"','card-1','publishing','');
INSERT INTO "history" VALUES(6,'"2027-01-02T10:07:30.786308Z"','card-1','leaving','');
INSERT INTO "history" VALUES(7,'"2027-01-02T10:07:31.217678Z"','card-1','resting','');
INSERT INTO "history" VALUES(8,'"2027-01-02T10:07:31.217678Z"','queue','waited','pull-2 AgentAtWork 2027-01-02T10:07:31.023089+00:00');
INSERT INTO "history" VALUES(9,'"2027-01-02T10:07:31.452143Z"','queue','waited','pull-2 NeedsApproval 2027-01-02T10:07:31.023089+00:00');
INSERT INTO "history" VALUES(10,'"2027-01-02T10:07:31.452143Z"','queue','waited','pull-2 NoChecks 2027-01-02T10:07:31.023089+00:00');
INSERT INTO "history" VALUES(11,'"2027-01-02T10:07:32.096917Z"','card-1','leaving','');
INSERT INTO "history" VALUES(12,'"2027-01-02T10:07:32.524714Z"','card-1','resting','');
INSERT INTO "history" VALUES(13,'"2027-01-02T10:07:32.923714Z"','card-3','queued','');
INSERT INTO "history" VALUES(14,'"2027-01-02T10:07:32.923714Z"','card-3','claiming','');
INSERT INTO "history" VALUES(15,'"2027-01-02T10:07:32.923714Z"','card-3','waited','card-3 WaitsForSlot 2027-01-02T10:07:32.923714+00:00');
INSERT INTO "history" VALUES(16,'"2027-01-02T10:07:32.973180Z"','card-3','working','');
INSERT INTO "history" VALUES(17,'"2027-01-02T10:07:33.385786Z"','card-3','publishing','');
INSERT INTO "history" VALUES(18,'"2027-01-02T10:07:34.121592Z"','card-3','leaving','');
INSERT INTO "history" VALUES(19,'"2027-01-02T10:07:34.534944Z"','card-3','resting','');
INSERT INTO "history" VALUES(20,'"2027-01-02T10:07:34.534944Z"','queue','waited','pull-4 AgentAtWork 2027-01-02T10:07:34.345714+00:00');
INSERT INTO "history" VALUES(21,'"2027-01-02T10:07:35.397700Z"','card-3','queued','');
INSERT INTO "history" VALUES(22,'"2027-01-02T10:07:35.397700Z"','card-3','working','');
INSERT INTO "history" VALUES(23,'"2027-01-02T10:07:35.397700Z"','card-3','waited','card-3 WaitsForSlot 2027-01-02T10:07:35.397700+00:00');
INSERT INTO "history" VALUES(24,'"2027-01-02T10:07:36.050002Z"','card-3','publishing','');
INSERT INTO "history" VALUES(25,'"2027-01-02T10:07:38.981189Z"','card-3','leaving','');
INSERT INTO "history" VALUES(26,'"2027-01-02T10:07:39.483251Z"','card-3','resting','');
INSERT INTO "history" VALUES(27,'"2027-01-02T10:07:39.483251Z"','queue','waited','pull-4 NeedsApproval 2027-01-02T10:07:34.345714+00:00');
INSERT INTO "history" VALUES(28,'"2027-01-02T10:07:39.483251Z"','queue','waited','pull-4 NoChecks 2027-01-02T10:07:34.345714+00:00');
INSERT INTO "history" VALUES(29,'"2027-01-02T10:07:39.483251Z"','queue','waited','pull-4 AgentAtWork 2027-01-02T10:07:35.397700+00:00');
INSERT INTO "history" VALUES(30,'"2027-01-02T10:07:40.557005Z"','card-5','queued','');
INSERT INTO "history" VALUES(31,'"2027-01-02T10:07:40.557005Z"','card-5','claiming','');
INSERT INTO "history" VALUES(32,'"2027-01-02T10:07:40.557005Z"','card-5','waited','card-5 WaitsForSlot 2027-01-02T10:07:40.557005+00:00');
INSERT INTO "history" VALUES(33,'"2027-01-02T10:07:40.607044Z"','card-5','working','');
INSERT INTO "history" VALUES(34,'"2027-01-02T10:07:41.084944Z"','card-5','publishing','');
INSERT INTO "history" VALUES(35,'"2027-01-02T10:07:41.893439Z"','card-5','leaving','');
INSERT INTO "history" VALUES(36,'"2027-01-02T10:07:42.348277Z"','card-5','resting','');
INSERT INTO "history" VALUES(37,'"2027-01-02T10:07:42.348277Z"','queue','waited','pull-6 AgentAtWork 2027-01-02T10:07:42.135816+00:00');
INSERT INTO "history" VALUES(38,'"2027-01-02T10:07:42.622936Z"','card-7','queued','');
INSERT INTO "history" VALUES(39,'"2027-01-02T10:07:42.622936Z"','card-7','claiming','');
INSERT INTO "history" VALUES(40,'"2027-01-02T10:07:42.622936Z"','card-7','waited','card-7 WaitsForSlot 2027-01-02T10:07:42.622936+00:00');
INSERT INTO "history" VALUES(41,'"2027-01-02T10:07:42.704721Z"','card-7','working','');
INSERT INTO "history" VALUES(42,'"2027-01-02T10:07:43.143482Z"','card-7','publishing','');
INSERT INTO "history" VALUES(43,'"2027-01-02T10:07:43.143482Z"','card-7','leaving','');
INSERT INTO "history" VALUES(44,'"2027-01-02T10:07:43.272428Z"','card-7','resting','');
INSERT INTO "history" VALUES(45,'"2027-01-02T10:07:43.607789Z"','card-8','queued','');
INSERT INTO "history" VALUES(46,'"2027-01-02T10:07:43.607789Z"','card-8','claiming','');
INSERT INTO "history" VALUES(47,'"2027-01-02T10:07:43.607789Z"','card-8','waited','card-8 WaitsForSlot 2027-01-02T10:07:43.607789+00:00');
INSERT INTO "history" VALUES(48,'"2027-01-02T10:07:43.650230Z"','card-8','working','');
INSERT INTO "history" VALUES(49,'"2027-01-02T10:07:44.026391Z"','card-8','publishing','');
INSERT INTO "history" VALUES(50,'"2027-01-02T10:07:44.026391Z"','card-8','leaving','');
INSERT INTO "history" VALUES(51,'"2027-01-02T10:07:44.111816Z"','card-8','resting','');
INSERT INTO "history" VALUES(52,'"2027-01-02T10:07:44.614175Z"','mention-card-9','queued','');
INSERT INTO "history" VALUES(53,'"2027-01-02T10:07:44.646829Z"','mention-card-9','working','');
INSERT INTO "history" VALUES(54,'"2027-01-02T10:07:44.646829Z"','mention-card-9','waited','card-9 WaitsForSlot 2027-01-02T10:07:44.614175+00:00');
INSERT INTO "history" VALUES(55,'"2027-01-02T10:07:45.003495Z"','mention-card-9','publishing','');
INSERT INTO "history" VALUES(56,'"2027-01-02T10:07:45.003495Z"','mention-card-9','leaving','');
INSERT INTO "history" VALUES(57,'"2027-01-02T10:07:45.048562Z"','mention-card-9','resting','');
INSERT INTO "history" VALUES(58,'"2027-01-02T10:07:45.269523Z"','card-10','queued','');
INSERT INTO "history" VALUES(59,'"2027-01-02T10:07:45.269523Z"','card-10','claiming','');
INSERT INTO "history" VALUES(60,'"2027-01-02T10:07:45.269523Z"','card-10','waited','card-10 WaitsForSlot 2027-01-02T10:07:45.269523+00:00');
INSERT INTO "history" VALUES(61,'"2027-01-02T10:07:45.353045Z"','card-10','working','');
INSERT INTO "history" VALUES(62,'"2027-01-02T10:07:46.027019Z"','card-11','queued','');
INSERT INTO "history" VALUES(63,'"2027-01-02T10:07:46.027019Z"','mention-card-12','queued','');
INSERT INTO "history" VALUES(64,'"2027-01-02T10:07:46.070243Z"','mention-card-12','working','');
INSERT INTO "history" VALUES(65,'"2027-01-02T10:07:46.070243Z"','mention-card-12','waited','card-12 WaitsForSlot 2027-01-02T10:07:46.027019+00:00');
INSERT INTO "history" VALUES(66,'"2027-01-02T10:07:46.411965Z"','card-11','waited','card-11 WaitsForSlot 2027-01-02T10:07:46.027019+00:00');
CREATE TABLE hold (
	account VARCHAR NOT NULL, 
	"key" VARCHAR NOT NULL, 
	hold TEXT NOT NULL, 
	PRIMARY KEY (account, "key")
);
INSERT INTO "hold" VALUES('6a6e72da0dcab70e','no_credit:','{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"}');
CREATE TABLE inbox (
	id INTEGER NOT NULL, 
	job VARCHAR NOT NULL, 
	source VARCHAR NOT NULL, 
	revision INTEGER NOT NULL, 
	digest VARCHAR NOT NULL, 
	summons BOOLEAN NOT NULL, 
	waiting BOOLEAN NOT NULL, 
	event TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (source, revision, job)
);
INSERT INTO "inbox" VALUES(1,'','d1',0,'15b74035fbb9cf4b4acd39a1',0,0,NULL);
INSERT INTO "inbox" VALUES(2,'','d2',0,'e108bd96a5e5179f12b25af3',0,0,NULL);
INSERT INTO "inbox" VALUES(4,'','c6',0,'bcd044416e6522ba5e4c2058',0,0,NULL);
INSERT INTO "inbox" VALUES(6,'','c8',0,'11c746c36e2110ecd95db84a',0,0,NULL);
INSERT INTO "inbox" VALUES(7,'','c8',1,'68b69ce33fff7b6fc4dd965c',0,0,NULL);
INSERT INTO "inbox" VALUES(8,'','c8',2,'dc63391f90e85fadb0ba3d3e',0,0,NULL);
INSERT INTO "inbox" VALUES(12,'','c8',3,'68e8fb2ec1a6e544e0750d1f',0,0,NULL);
INSERT INTO "inbox" VALUES(13,'','d3',0,'bd1bdd4fea7b4c185f50fc15',0,0,NULL);
INSERT INTO "inbox" VALUES(14,'','d4',0,'5d675f7d35f63352ceec4d25',0,0,NULL);
INSERT INTO "inbox" VALUES(16,'','c24',0,'a2eca5ca79a7b0841b5279de',0,0,NULL);
INSERT INTO "inbox" VALUES(18,'','c27',0,'11c746c36e2110ecd95db84a',0,0,NULL);
INSERT INTO "inbox" VALUES(19,'','c27',1,'aceb247d0fdce92836c52d87',0,0,NULL);
INSERT INTO "inbox" VALUES(20,'','c29',0,'20f367098d805d29123126ec',0,0,NULL);
INSERT INTO "inbox" VALUES(21,'card-3','c29',0,'20f367098d805d29123126ec',0,0,NULL);
INSERT INTO "inbox" VALUES(23,'','c27',2,'48d24bd2a77aa221828d69ff',0,0,NULL);
INSERT INTO "inbox" VALUES(25,'','c30',0,'a6a5e0d40fa1bf72e8d5c7e5',0,0,NULL);
INSERT INTO "inbox" VALUES(26,'','d5',0,'e7ceff2f7e99fea83c21e5da',0,0,NULL);
INSERT INTO "inbox" VALUES(27,'','c27',3,'d8989a0dc0ec553aafaae8f3',0,0,NULL);
INSERT INTO "inbox" VALUES(29,'','d6',0,'053a4ed70c00c44e9b8bce31',0,0,NULL);
INSERT INTO "inbox" VALUES(31,'','c43',0,'e4e5e26d3db3674ebafa0abe',0,0,NULL);
INSERT INTO "inbox" VALUES(33,'','c46',0,'da215e9134ed2587e7fead7e',0,0,NULL);
INSERT INTO "inbox" VALUES(34,'','d7',0,'02576903b5efcf340e6b55ef',0,0,NULL);
INSERT INTO "inbox" VALUES(35,'','c46',1,'e65321a332b38535fcecd45b',0,0,NULL);
INSERT INTO "inbox" VALUES(37,'','c53',0,'98274fd03e0a593fa09fad36',0,0,NULL);
INSERT INTO "inbox" VALUES(38,'','d8',0,'2aa13a8dad9016e3057f29e8',0,0,NULL);
INSERT INTO "inbox" VALUES(40,'','c58',0,'2fabfd36cffe9c13edaa468a',0,0,NULL);
INSERT INTO "inbox" VALUES(41,'','d9',0,'ea2fa18fb5918eddf8dc0cc6',0,0,NULL);
INSERT INTO "inbox" VALUES(42,'','c60',0,'467238659e6205ab2c112011',0,0,NULL);
INSERT INTO "inbox" VALUES(43,'mention-card-9','c60',0,'467238659e6205ab2c112011',1,0,NULL);
INSERT INTO "inbox" VALUES(45,'','c61',0,'566533c8894a1acb4d1db5ea',0,0,NULL);
INSERT INTO "inbox" VALUES(46,'','d10',0,'80df5cf197b0be31c90568a7',0,0,NULL);
INSERT INTO "inbox" VALUES(47,'','d11',0,'fe17904f8c213ac5e39c5a1e',0,0,NULL);
INSERT INTO "inbox" VALUES(48,'','d12',0,'503d15c6905ed12c0fd4870e',0,0,NULL);
INSERT INTO "inbox" VALUES(49,'','c69',0,'c57e1737041642dd272fba43',0,0,NULL);
INSERT INTO "inbox" VALUES(50,'mention-card-12','c69',0,'c57e1737041642dd272fba43',1,0,NULL);
INSERT INTO "inbox" VALUES(51,'','c65',0,'f21b381663740f931939b281',0,0,NULL);
INSERT INTO "inbox" VALUES(52,'card-10','c65',0,'f21b381663740f931939b281',0,0,NULL);
CREATE TABLE job (
	name VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	subject VARCHAR NOT NULL, 
	pull VARCHAR, 
	state TEXT NOT NULL, 
	wake TEXT, 
	asleep BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "job" VALUES('queue','queue','',NULL,'{"front":null,"front_since":"2027-01-02T10:07:32.096917Z","refusals":[],"invited":[],"landed":[{"head":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","checks":["test"],"tag":"Merged"}],"records":[{"pull":"4","reported":["test"],"passed":[],"updating":"","updated":"","tag":"Record"},{"pull":"6","reported":[],"passed":[],"updating":"","updated":"","tag":"Record"}],"halt":null,"tag":"Queue"}',NULL,0);
INSERT INTO "job" VALUES('alerts','alerts','',NULL,'{"card":"13","raised":[{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"}],"refusal":null,"tag":"Alerts"}',NULL,0);
INSERT INTO "job" VALUES('card-1','card','card-1',NULL,'{"home":{"kind":"card","id":"1","tag":"Thread"},"name":"card-1","phase":{"tag":"Resting"},"claim":{"column":"testing","move":"10","tag":"Position"},"sessions":1,"started":null,"description":{"id":"d1","thread":{"kind":"card","id":"1","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:29Z","url":"http://127.0.0.1:40117/ann/p1/issues/1","title":"Merged","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"","owed":[],"answering":[],"summons":[],"heard_at":null,"question":null,"interrupted":null,"assumptions":[],"branch":"","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,1);
INSERT INTO "job" VALUES('card-3','card','card-3','4','{"home":{"kind":"card","id":"3","tag":"Thread"},"name":"card-3","phase":{"tag":"Resting"},"claim":{"column":"testing","move":"28","tag":"Position"},"sessions":2,"started":"2027-01-02T10:07:32.973180Z","description":{"id":"d3","thread":{"kind":"card","id":"3","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:32Z","url":"http://127.0.0.1:40117/ann/p1/issues/3","title":"Open","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"20","owed":[],"answering":[],"summons":[],"heard_at":"2027-01-02T10:07:35.397700Z","question":null,"interrupted":null,"assumptions":[],"branch":"ai/3-open","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":true,"pull":"4","pull_url":"http://127.0.0.1:40117/ann/p1/pulls/4","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('card-5','card','card-5','6','{"home":{"kind":"card","id":"5","tag":"Thread"},"name":"card-5","phase":{"tag":"Resting"},"claim":{"column":"testing","move":"49","tag":"Position"},"sessions":1,"started":"2027-01-02T10:07:40.607044Z","description":{"id":"d5","thread":{"kind":"card","id":"5","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:39Z","url":"http://127.0.0.1:40117/ann/p1/issues/5","title":"Stacked","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"38","owed":[],"answering":[],"summons":[],"heard_at":null,"question":null,"interrupted":null,"assumptions":[],"branch":"ai/5-stacked","stack":{"card":"3","pull":"4","commit":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","tag":"Stack"},"kept":null,"agreed":"","screenshots":[],"on_forge":true,"pull":"6","pull_url":"http://127.0.0.1:40117/ann/p1/pulls/6","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('card-7','card','card-7',NULL,'{"home":{"kind":"card","id":"7","tag":"Thread"},"name":"card-7","phase":{"tag":"Resting"},"claim":{"column":"questions","move":"54","tag":"Position"},"sessions":1,"started":"2027-01-02T10:07:42.704721Z","description":{"id":"d7","thread":{"kind":"card","id":"7","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:42Z","url":"http://127.0.0.1:40117/ann/p1/issues/7","title":"Guarded","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"51","owed":[],"answering":[],"summons":[],"heard_at":null,"question":{"recommendation":"","asked_at":"2027-01-02T10:07:43Z","known":[],"withheld":{"task":{"tag":"Build"},"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"setback":null,"pushed":null,"opened":false,"snag":null,"tag":"Publishing"},"digest":"f8d90f0150e4c29025944157660f399adf8d3c1882fd04b987f057ca7566a1bd","about_pull":null,"tag":"Question"},"interrupted":null,"assumptions":[],"branch":"ai/7-guarded","stack":null,"kept":{"commit":"7b851141610a99634811aa920f3bc6e26bfb073f","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","paths":[".ci/run"],"guarded":{"digest":"f8d90f0150e4c29025944157660f399adf8d3c1882fd04b987f057ca7566a1bd","diff":"diff --git a/.ci/run b/.ci/run\nnew file mode 100644\nindex 0000000000000000000000000000000000000000..587be6b4c3f93f93c489c0111bba5596147a26cb\n--- /dev/null\n+++ b/.ci/run\n@@ -0,0 +1 @@\n+x","tag":"Guarded"},"tag":"Kept"},"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('card-8','card','card-8',NULL,'{"home":{"kind":"card","id":"8","tag":"Thread"},"name":"card-8","phase":{"tag":"Resting"},"claim":{"column":"questions","move":"59","tag":"Position"},"sessions":1,"started":"2027-01-02T10:07:43.650230Z","description":{"id":"d8","thread":{"kind":"card","id":"8","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:43Z","url":"http://127.0.0.1:40117/ann/p1/issues/8","title":"Asking","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"56","owed":[],"answering":[],"summons":[],"heard_at":null,"question":{"recommendation":"Use blue.","asked_at":null,"known":[],"withheld":null,"digest":"","about_pull":null,"tag":"Question"},"interrupted":null,"assumptions":[],"branch":"ai/8-asking","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('mention-card-9','mention','card-9',NULL,'{"home":{"kind":"card","id":"9","tag":"Thread"},"name":"mention-card-9","phase":{"tag":"Resting"},"claim":null,"sessions":1,"started":"2027-01-02T10:07:44.646829Z","description":{"id":"d9","thread":{"kind":"card","id":"9","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:44Z","url":"http://127.0.0.1:40117/ann/p1/issues/9","title":"Ping","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"","owed":[],"answering":[],"summons":[],"heard_at":"2027-01-02T10:07:44.614175Z","question":null,"interrupted":null,"assumptions":[],"branch":"","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,1);
INSERT INTO "job" VALUES('card-10','card','card-10',NULL,'{"home":{"kind":"card","id":"10","tag":"Thread"},"name":"card-10","phase":{"task":{"tag":"Build"},"setback":null,"ending":null,"withdrawn":false,"tag":"Working"},"claim":{"column":"in_progress","move":"64","tag":"Position"},"sessions":1,"started":"2027-01-02T10:07:45.353045Z","description":{"id":"d10","thread":{"kind":"card","id":"10","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/10","title":"Running","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"63","owed":[{"id":"c65","thread":{"kind":"card","id":"10","tag":"Thread"},"form":"comment","author":"ann","text":"Owed.","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/10#issuecomment-65","title":"","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"answering":[],"summons":[],"heard_at":"2027-01-02T10:07:46.284433Z","question":null,"interrupted":null,"assumptions":[],"branch":"ai/10-running","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('card-11','card','card-11',NULL,'{"home":{"kind":"card","id":"11","tag":"Thread"},"name":"card-11","phase":{"task":{"tag":"Build"},"tag":"Queued"},"claim":{"column":"ai","move":"67","tag":"Position"},"sessions":0,"started":null,"description":{"id":"d11","thread":{"kind":"card","id":"11","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/11","title":"Queued","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"67","owed":[],"answering":[],"summons":[],"heard_at":null,"question":null,"interrupted":null,"assumptions":[],"branch":"","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
INSERT INTO "job" VALUES('mention-card-12','mention','card-12',NULL,'{"home":{"kind":"card","id":"12","tag":"Thread"},"name":"mention-card-12","phase":{"task":{"may_write":true,"tag":"AnswerMention"},"setback":null,"ending":null,"withdrawn":false,"tag":"Working"},"claim":null,"sessions":2,"started":"2027-01-02T10:07:46.070243Z","description":{"id":"d12","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12","title":"Chat","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"handed_over":"","owed":[{"id":"c69","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"comment","author":"ann","text":"@crew credit","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12#issuecomment-69","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"answering":[],"summons":["c69"],"heard_at":"2027-01-02T10:07:46.027019Z","question":null,"interrupted":null,"assumptions":[],"branch":"ai/mention-12-chat","stack":null,"kept":null,"agreed":"","screenshots":[],"on_forge":false,"pull":null,"pull_url":"","attempts":{"conflicts":0,"fixes":0,"fixed_head":"","tag":"Attempts"},"reruns":{"head":"","checks":[],"excused":0,"next":null,"tag":"Reruns"},"last_push":"","mended":[],"asked_about":[],"refusal":null,"explained":false,"tag":"Work"}',NULL,0);
CREATE TABLE outbox (
	id INTEGER NOT NULL, 
	job VARCHAR NOT NULL, 
	lane VARCHAR NOT NULL, 
	"key" VARCHAR NOT NULL, 
	write TEXT NOT NULL, 
	status VARCHAR NOT NULL, 
	sent_at TEXT, 
	receipt TEXT, 
	PRIMARY KEY (id), 
	UNIQUE ("key")
);
INSERT INTO "outbox" VALUES(1,'card-1','card-1','dd39b8b3d78be197','{"card":"1","origin":{"column":"ai","move":"2","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:29.344733Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(2,'card-1','card-1','ae1d11a5bb545add','{"branch":"ai/1-merged","kept":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"78db446afbc7f6e24218119a3471f4ef98c1f8f6","paths":["ai-1-merged.txt"],"guarded":null,"tag":"Kept"},"tag":"Push"}','ended','"2027-01-02T10:07:29.931472Z"','{"ref":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(3,'card-1','card-1','8ef055977b6a3b3f','{"branch":"ai/1-merged","title":"Do the work","notice":{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"source":"http://127.0.0.1:40117/ann/p1/issues/1","branch":"ai/1-merged","assumptions":[],"stack":null,"tag":"Description"},"tag":"OpenPull"}','ended','"2027-01-02T10:07:30.241304Z"','{"ref":"2","url":"http://127.0.0.1:40117/ann/p1/pulls/2","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(4,'card-1','card-1','7c313d480b1be4df','{"thread":{"kind":"card","id":"1","tag":"Thread"},"notice":{"pull":"2","url":"http://127.0.0.1:40117/ann/p1/pulls/2","result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Opened"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:30.792704Z"','{"ref":"6","url":"http://127.0.0.1:40117/ann/p1/issues/1#issuecomment-6","at":"2027-01-02T10:07:30Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(5,'card-1','card-1','129d7b283ebd32dd','{"card":"1","origin":{"column":"in_progress","move":"3","tag":"Position"},"to":"testing","tag":"Move"}','ended','"2027-01-02T10:07:31.031626Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(6,'card-1','pull-2-status','pull-2-status','{"thread":{"kind":"pull","id":"2","tag":"Thread"},"name":"status","notice":{"blockers":[],"merged":true,"tag":"Status"},"tag":"Sticky"}','ended','"2027-01-02T10:07:32.105634Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(7,'card-1','pull-2-label','pull-2-label','{"pull":"2","label":null,"instead_of":["status/merge-queued"],"tag":"SetLabel"}','ended','"2027-01-02T10:07:32.104576Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(8,'queue','queue','97fa03c3d377e3b0','{"pull":"2","head":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tip":"78db446afbc7f6e24218119a3471f4ef98c1f8f6","method":"fast-forward","checks":["test"],"tag":"Land"}','ended','"2027-01-02T10:07:31.462245Z"','{"ref":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","url":"http://127.0.0.1:40117/ann/p1/pulls/2","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(9,'card-1','card-1','5347b0a78da791c4','{"branch":"ai/1-merged","head":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"DeleteBranch"}','ended','"2027-01-02T10:07:32.107133Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(10,'card-1','card-1','24da1d921fd6d2df','{"workspace":"card-1","tag":"Discard"}','ended','"2027-01-02T10:07:32.350871Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(11,'card-1','card-1','4d7b68f49aefdda5','{"card":"1","seconds":900,"tag":"LogTime"}','ended','"2027-01-02T10:07:32.365537Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(12,'card-1','card-1','c7145f7065facbd0','{"card":"1","reopenings":0,"tag":"CloseCard"}','ended','"2027-01-02T10:07:32.376649Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(13,'card-1','card-1','435533f3c24bd720','{"card":"1","origin":{"column":"testing","move":"10","tag":"Position"},"to":"done","tag":"Move"}','ended','"2027-01-02T10:07:32.480779Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(14,'card-3','card-3','39be8ce88359753c','{"card":"3","origin":{"column":"ai","move":"20","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:32.929161Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(15,'card-3','card-3','7f8ba29fd68cd435','{"branch":"ai/3-open","kept":{"commit":"8031709b1c9526172471ba8446322eef6969aab7","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","paths":["ai-3-open.txt"],"guarded":null,"tag":"Kept"},"tag":"Push"}','ended','"2027-01-02T10:07:33.392050Z"','{"ref":"8031709b1c9526172471ba8446322eef6969aab7","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(16,'card-3','card-3','bd724ae7a7ee9eb7','{"branch":"ai/3-open","title":"Do the work","notice":{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"source":"http://127.0.0.1:40117/ann/p1/issues/3","branch":"ai/3-open","assumptions":[],"stack":null,"tag":"Description"},"tag":"OpenPull"}','ended','"2027-01-02T10:07:33.723309Z"','{"ref":"4","url":"http://127.0.0.1:40117/ann/p1/pulls/4","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(17,'card-3','card-3','051fb164e3f10332','{"thread":{"kind":"card","id":"3","tag":"Thread"},"notice":{"pull":"4","url":"http://127.0.0.1:40117/ann/p1/pulls/4","result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Opened"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:34.126614Z"','{"ref":"24","url":"http://127.0.0.1:40117/ann/p1/issues/3#issuecomment-24","at":"2027-01-02T10:07:34Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(18,'card-3','card-3','2cf1b12e5ae7963d','{"card":"3","origin":{"column":"in_progress","move":"21","tag":"Position"},"to":"testing","tag":"Move"}','ended','"2027-01-02T10:07:34.352851Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(19,'queue','pull-4-status','pull-4-status','{"thread":{"kind":"pull","id":"4","tag":"Thread"},"name":"status","notice":{"blockers":[{"who":"ann","tag":"ChangesRequested"},{"name":"test","tag":"PendingCheck"}],"merged":false,"tag":"Status"},"tag":"Sticky"}','ended','"2027-01-02T10:07:39.497370Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(20,'queue','pull-4-label','pull-4-label','{"pull":"4","label":"status/awaiting-approval","instead_of":[],"tag":"SetLabel"}','ended','"2027-01-02T10:07:34.355926Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(21,'card-3','card-3','ecb5f6ef11d23e25','{"branch":"ai/3-open","kept":{"commit":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","root":"8031709b1c9526172471ba8446322eef6969aab7","paths":["ai-3-open.txt"],"guarded":null,"tag":"Kept"},"tag":"Push"}','ended','"2027-01-02T10:07:38.403697Z"','{"ref":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(22,'card-3','card-3','d6355fb3b517d38b','{"thread":{"kind":"pull","id":"4","tag":"Thread"},"notice":{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"rows":[{"message":{"id":"c29","thread":{"kind":"pull","id":"4","tag":"Thread"},"form":"request for changes","author":"ann","text":"More.","at":"2027-01-02T10:07:34Z","url":"http://127.0.0.1:40117/ann/p1/pulls/4#issuecomment-29","title":"","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"change":"","tag":"Row"}],"pushed":true,"delicate":[],"assumptions":[],"tag":"Reworked"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:38.987945Z"','{"ref":"30","url":"http://127.0.0.1:40117/ann/p1/pulls/4#issuecomment-30","at":"2027-01-02T10:07:38Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(23,'card-3','card-3','5b780ca0b28e03ae','{"pull":"4","who":"ann","tag":"RequestReview"}','ended','"2027-01-02T10:07:39.029079Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(24,'card-5','card-5','7bb5662650d6bae3','{"card":"5","origin":{"column":"ai","move":"38","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:40.563302Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(25,'card-5','card-5','8d53394866bd4fd1','{"branch":"ai/5-stacked","kept":{"commit":"afdb8f33856fab955ecfbc3a71c2490df1df26eb","root":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","paths":["ai-5-stacked.txt"],"guarded":null,"tag":"Kept"},"tag":"Push"}','ended','"2027-01-02T10:07:41.090561Z"','{"ref":"afdb8f33856fab955ecfbc3a71c2490df1df26eb","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(26,'card-5','card-5','0c9bb96916070ba0','{"branch":"ai/5-stacked","title":"Do the work","notice":{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"source":"http://127.0.0.1:40117/ann/p1/issues/5","branch":"ai/5-stacked","assumptions":[],"stack":{"card":"3","pull":"4","commit":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","tag":"Stack"},"tag":"Description"},"tag":"OpenPull"}','ended','"2027-01-02T10:07:41.408650Z"','{"ref":"6","url":"http://127.0.0.1:40117/ann/p1/pulls/6","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(27,'card-5','card-5','f94370e7994656a3','{"thread":{"kind":"card","id":"5","tag":"Thread"},"notice":{"pull":"6","url":"http://127.0.0.1:40117/ann/p1/pulls/6","result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Opened"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:41.899034Z"','{"ref":"43","url":"http://127.0.0.1:40117/ann/p1/issues/5#issuecomment-43","at":"2027-01-02T10:07:41Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(28,'card-5','card-5','59fc6ff3c0e44117','{"card":"5","origin":{"column":"in_progress","move":"39","tag":"Position"},"to":"testing","tag":"Move"}','ended','"2027-01-02T10:07:42.145750Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(29,'queue','pull-6-status','pull-6-status','{"thread":{"kind":"pull","id":"6","tag":"Thread"},"name":"status","notice":{"blockers":[{"missing":1,"discounted":[],"tag":"NeedsApproval"},{"tag":"NoChecks"},{"pull":"4","tag":"BuiltOn"},{"key":"3","url":"http://127.0.0.1:40117/ann/p1/issues/3","tag":"WaitsForCard"}],"merged":false,"tag":"Status"},"tag":"Sticky"}','ended','"2027-01-02T10:07:42.364988Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(30,'queue','pull-6-label','pull-6-label','{"pull":"6","label":"status/awaiting-approval","instead_of":[],"tag":"SetLabel"}','ended','"2027-01-02T10:07:42.144607Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(31,'card-7','card-7','d44c8205d2355036','{"card":"7","origin":{"column":"ai","move":"51","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:42.630895Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(32,'card-7','card-7','cf8e465574ac6623','{"thread":{"kind":"card","id":"7","tag":"Thread"},"notice":{"diff":"diff --git a/.ci/run b/.ci/run\nnew file mode 100644\nindex 0000000000000000000000000000000000000000..587be6b4c3f93f93c489c0111bba5596147a26cb\n--- /dev/null\n+++ b/.ci/run\n@@ -0,0 +1 @@\n+x","tag":"NeedsAgreement"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:43.149425Z"','{"ref":"53","url":"http://127.0.0.1:40117/ann/p1/issues/7#issuecomment-53","at":"2027-01-02T10:07:43Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(33,'card-7','card-7','9ab35a532e207a4d','{"card":"7","origin":{"column":"in_progress","move":"52","tag":"Position"},"to":"questions","tag":"Move"}','ended','"2027-01-02T10:07:43.234774Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(34,'card-8','card-8','c308ffc9819f4f95','{"card":"8","origin":{"column":"ai","move":"56","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:43.614446Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(35,'card-8','card-8','1ddcfeb1aa4621a6','{"thread":{"kind":"card","id":"8","tag":"Thread"},"notice":{"result":{"outcome":"question","title":"Colour","message":"Which colour?","recommendation":"Use blue.","options":["Red","Blue"],"replies":[],"notes":[]},"on_card":true,"tag":"Asked"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:44.032841Z"','{"ref":"58","url":"http://127.0.0.1:40117/ann/p1/issues/8#issuecomment-58","at":"2027-01-02T10:07:44Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(36,'card-8','card-8','a4c846161d801c83','{"card":"8","origin":{"column":"in_progress","move":"57","tag":"Position"},"to":"questions","tag":"Move"}','ended','"2027-01-02T10:07:44.074935Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(37,'mention-card-9','mention-card-9','9e79bedcab8d5a85','{"message":{"id":"c60","thread":{"kind":"card","id":"9","tag":"Thread"},"form":"comment","author":"ann","text":"@crew ping","at":"2027-01-02T10:07:44Z","url":"http://127.0.0.1:40117/ann/p1/issues/9#issuecomment-60","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"tag":"React"}','ended','"2027-01-02T10:07:44.619259Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(38,'mention-card-9','mention-card-9','bf0f1cab8e01ba4b','{"thread":{"kind":"card","id":"9","tag":"Thread"},"notice":{"result":{"outcome":"answer","title":"Answer","message":"Pong.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Answered"},"anchor":null,"tag":"Comment"}','ended','"2027-01-02T10:07:45.009630Z"','{"ref":"61","url":"http://127.0.0.1:40117/ann/p1/issues/9#issuecomment-61","at":"2027-01-02T10:07:45Z","tag":"Done"}');
INSERT INTO "outbox" VALUES(39,'mention-card-9','mention-card-9','fedcf7e08ecec443','{"workspace":"mention-card-9","tag":"Discard"}','ended','"2027-01-02T10:07:45.053258Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(40,'card-10','card-10','efbd363e31401fc3','{"card":"10","origin":{"column":"ai","move":"63","tag":"Position"},"to":"in_progress","tag":"Move"}','ended','"2027-01-02T10:07:45.276414Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(41,'mention-card-12','mention-card-12','3bbf7ed7ddf04521','{"message":{"id":"c69","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"comment","author":"ann","text":"@crew credit","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12#issuecomment-69","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"tag":"React"}','ended','"2027-01-02T10:07:46.038969Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(42,'alerts','alerts','6f1021031cef0fce','{"title":"Start here","notice":{"tag":"StartHere"},"tag":"CreateCard"}','ended','"2027-01-02T10:07:46.481135Z"','{"ref":"13","url":"http://127.0.0.1:40117/ann/p1/issues/13","at":null,"tag":"Done"}');
INSERT INTO "outbox" VALUES(43,'alerts','card-13-alert-4938f77d5612','card-13-alert-4938f77d5612','{"thread":{"kind":"card","id":"13","tag":"Thread"},"name":"alert-4938f77d5612","notice":{"hold":{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":"2027-01-02T10:07:51.312738Z","subject":"","detail":"Credit balance is too low","tag":"Hold"},"resolved":null,"tag":"Alert"},"tag":"Sticky"}','ended','"2027-01-02T10:07:46.520768Z"','{"ref":"","url":"","at":null,"tag":"Done"}');
CREATE TABLE seen (
	"key" VARCHAR NOT NULL, 
	value VARCHAR NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "seen" VALUES('poll','{"cursors": ["{\"since\":1798884465,\"recent\":{\"12\":[1798884465,1798884465.925878,1798884465.918548],\"11\":[1798884465,1798884465.6752045,1798884465.6676574],\"10\":[1798884465,1798884465.1731546,1798884466.1691692],\"9\":[1798884465,1798884465.1731598,1798884466.1691692]}}"], "first_start": "2027-01-02T10:07:29+00:00", "unread": []}');
INSERT INTO "seen" VALUES('head 2','6a9e82615f8595b2bc756fd1ba21bb19a34c4952 2027-01-02T10:07:30.892320+00:00');
INSERT INTO "seen" VALUES('head 4','8440c2fe9381ecb2e29e611f52668ebb17d1b11f 2027-01-02T10:07:38.963253+00:00');
INSERT INTO "seen" VALUES('head 6','afdb8f33856fab955ecfbc3a71c2490df1df26eb 2027-01-02T10:07:42.020377+00:00');
CREATE TABLE session (
	number INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	job VARCHAR NOT NULL, 
	workspace VARCHAR NOT NULL, 
	spec TEXT NOT NULL, 
	wanted BOOLEAN NOT NULL, 
	open BOOLEAN NOT NULL, 
	launch TEXT, 
	ending TEXT, 
	ended_at TEXT, 
	cost_usd FLOAT NOT NULL, 
	stranded TEXT, 
	PRIMARY KEY (number), 
	UNIQUE (id)
);
INSERT INTO "session" VALUES(1,'card-1.1','card-1','card-1','{"id":"card-1.1","workspace":"card-1","checkout":{"branch":"ai/1-merged","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"1","tag":"Thread"}],"description":{"id":"d1","thread":{"kind":"card","id":"1","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:29Z","url":"http://127.0.0.1:40117/ann/p1/issues/1","title":"Merged","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"78db446afbc7f6e24218119a3471f4ef98c1f8f6","root":"78db446afbc7f6e24218119a3471f4ef98c1f8f6","base":"78db446afbc7f6e24218119a3471f4ef98c1f8f6","tag":"Start"},"at":"2027-01-02T10:07:29.489878Z","briefed":[],"tag":"Launch"}','{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:29.880322Z"',0.012,NULL);
INSERT INTO "session" VALUES(2,'card-3.1','card-3','card-3','{"id":"card-3.1","workspace":"card-3","checkout":{"branch":"ai/3-open","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"3","tag":"Thread"}],"description":{"id":"d3","thread":{"kind":"card","id":"3","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:32Z","url":"http://127.0.0.1:40117/ann/p1/issues/3","title":"Open","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:33.039252Z","briefed":[],"tag":"Launch"}','{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:33.360864Z"',0.012,NULL);
INSERT INTO "session" VALUES(3,'card-3.2','card-3','card-3','{"id":"card-3.2","workspace":"card-3","checkout":{"branch":"ai/3-open","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Respond"},"threads":[{"kind":"card","id":"3","tag":"Thread"},{"kind":"pull","id":"4","tag":"Thread"}],"description":{"id":"d3","thread":{"kind":"card","id":"3","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:32Z","url":"http://127.0.0.1:40117/ann/p1/issues/3","title":"Open","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[{"id":"c29","thread":{"kind":"pull","id":"4","tag":"Thread"},"form":"request for changes","author":"ann","text":"More.","at":"2027-01-02T10:07:34Z","url":"http://127.0.0.1:40117/ann/p1/pulls/4#issuecomment-29","title":"","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"8031709b1c9526172471ba8446322eef6969aab7","root":"8031709b1c9526172471ba8446322eef6969aab7","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:35.491311Z","briefed":["c29@0"],"tag":"Launch"}','{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:35.867863Z"',0.012,NULL);
INSERT INTO "session" VALUES(4,'card-5.1','card-5','card-5','{"id":"card-5.1","workspace":"card-5","checkout":{"branch":"ai/5-stacked","kept":null,"cut":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"5","tag":"Thread"}],"description":{"id":"d5","thread":{"kind":"card","id":"5","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:39Z","url":"http://127.0.0.1:40117/ann/p1/issues/5","title":"Stacked","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","root":"8440c2fe9381ecb2e29e611f52668ebb17d1b11f","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:40.680369Z","briefed":[],"tag":"Launch"}','{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:41.030123Z"',0.012,NULL);
INSERT INTO "session" VALUES(5,'card-7.1','card-7','card-7','{"id":"card-7.1","workspace":"card-7","checkout":{"branch":"ai/7-guarded","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"7","tag":"Thread"}],"description":{"id":"d7","thread":{"kind":"card","id":"7","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:42Z","url":"http://127.0.0.1:40117/ann/p1/issues/7","title":"Guarded","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:42.767730Z","briefed":[],"tag":"Launch"}','{"result":{"outcome":"pull_request","title":"Do the work","message":"It is done.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:43.099962Z"',0.012,NULL);
INSERT INTO "session" VALUES(6,'card-8.1','card-8','card-8','{"id":"card-8.1","workspace":"card-8","checkout":{"branch":"ai/8-asking","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"8","tag":"Thread"}],"description":{"id":"d8","thread":{"kind":"card","id":"8","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:43Z","url":"http://127.0.0.1:40117/ann/p1/issues/8","title":"Asking","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:43.731399Z","briefed":[],"tag":"Launch"}','{"result":{"outcome":"question","title":"Colour","message":"Which colour?","recommendation":"Use blue.","options":["Red","Blue"],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:43.982354Z"',0.006,NULL);
INSERT INTO "session" VALUES(7,'mention-card-9.1','mention-card-9','mention-card-9','{"id":"mention-card-9.1","workspace":"mention-card-9","checkout":{"branch":"ai/mention-9-ping","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"may_write":true,"tag":"AnswerMention"},"threads":[{"kind":"card","id":"9","tag":"Thread"}],"description":{"id":"d9","thread":{"kind":"card","id":"9","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:44Z","url":"http://127.0.0.1:40117/ann/p1/issues/9","title":"Ping","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[{"id":"c60","thread":{"kind":"card","id":"9","tag":"Thread"},"form":"comment","author":"ann","text":"@crew ping","at":"2027-01-02T10:07:44Z","url":"http://127.0.0.1:40117/ann/p1/issues/9#issuecomment-60","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:44.727906Z","briefed":["c60@0"],"tag":"Launch"}','{"result":{"outcome":"answer","title":"Answer","message":"Pong.","recommendation":null,"options":[],"replies":[],"notes":[]},"tag":"Finished"}','"2027-01-02T10:07:44.962414Z"',0.006,NULL);
INSERT INTO "session" VALUES(8,'card-10.1','card-10','card-10','{"id":"card-10.1","workspace":"card-10","checkout":{"branch":"ai/10-running","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"tag":"Build"},"threads":[{"kind":"card","id":"10","tag":"Thread"}],"description":{"id":"d10","thread":{"kind":"card","id":"10","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/10","title":"Running","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[{"id":"c65","thread":{"kind":"card","id":"10","tag":"Thread"},"form":"comment","author":"ann","text":"Owed.","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/10#issuecomment-65","title":"","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,1,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:45.418673Z","briefed":[],"tag":"Launch"}',NULL,NULL,0.0,NULL);
INSERT INTO "session" VALUES(9,'mention-card-12.1','mention-card-12','mention-card-12','{"id":"mention-card-12.1","workspace":"mention-card-12","checkout":{"branch":"ai/mention-12-chat","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"may_write":true,"tag":"AnswerMention"},"threads":[{"kind":"card","id":"12","tag":"Thread"}],"description":{"id":"d12","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12","title":"Chat","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[{"id":"c69","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"comment","author":"ann","text":"@crew credit","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12#issuecomment-69","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,0,'{"start":{"commit":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","root":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","base":"6a9e82615f8595b2bc756fd1ba21bb19a34c4952","tag":"Start"},"at":"2027-01-02T10:07:46.131685Z","briefed":["c69@0"],"tag":"Launch"}','{"hold":{"reason":"no_credit","since":"2027-01-02T10:07:46.312738Z","until":null,"subject":"","detail":"Credit balance is too low","tag":"Hold"},"tag":"Limited"}','"2027-01-02T10:07:46.388607Z"',0.0,NULL);
INSERT INTO "session" VALUES(10,'mention-card-12.2','mention-card-12','mention-card-12','{"id":"mention-card-12.2","workspace":"mention-card-12","checkout":{"branch":"ai/mention-12-chat","kept":null,"cut":null,"to_read":null,"tag":"Checkout"},"brief":{"task":{"may_write":true,"tag":"AnswerMention"},"threads":[{"kind":"card","id":"12","tag":"Thread"}],"description":{"id":"d12","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"description","author":"ann","text":"","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12","title":"Chat","edited":false,"mentions_bot":false,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"},"news":[{"id":"c69","thread":{"kind":"card","id":"12","tag":"Thread"},"form":"comment","author":"ann","text":"@crew credit","at":"2027-01-02T10:07:45Z","url":"http://127.0.0.1:40117/ann/p1/issues/12#issuecomment-69","title":"","edited":false,"mentions_bot":true,"anchor":null,"hunk":"","attachments":[],"revision":0,"tag":"Message"}],"setback":null,"closed_pull":null,"tag":"Brief"},"tag":"SessionSpec"}',1,1,NULL,NULL,NULL,0.0,NULL);
CREATE INDEX ix_job_subject ON job (subject);
CREATE INDEX ix_job_pull ON job (pull);
CREATE INDEX ix_job_asleep ON job (asleep);
CREATE INDEX ix_inbox_waiting ON inbox (waiting);
CREATE INDEX ix_outbox_status ON outbox (status);
CREATE INDEX ix_session_workspace ON session (workspace);
CREATE INDEX ix_session_open ON session (open);
CREATE INDEX ix_approval_pull ON approval (pull);
CREATE INDEX ix_blocker_owner ON blocker (owner);
CREATE INDEX ix_blocker_subject ON blocker (subject);
COMMIT;
