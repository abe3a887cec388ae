-- A database of schema version 1. Every later release must open it, so this file never changes.
PRAGMA application_id = 1768386150;
PRAGMA user_version = 1;
CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    boot_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    machine_id TEXT NOT NULL,
    is_heartbeat INTEGER NOT NULL,
    received_ms INTEGER NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (boot_id, seq)
) STRICT;
CREATE INDEX reports_by_age ON reports (is_heartbeat, received_ms);
INSERT INTO reports VALUES
(1, 'a', 1, '52:54:00:00:00:01', 0, 1735689605000, '{"v":1,"boot_id":"a","seq":1,"uptime_ms":5000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:01","arch":"s390x"},"event":"start","state":"running","stage":"fetch"}'),
(2, 'b', 1, '52:54:00:00:00:02', 0, 1735689606000, '{"v":1,"boot_id":"b","seq":1,"uptime_ms":6000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:02","arch":"x86_64"},"event":"start","state":"running","stage":"fetch"}'),
(3, 'a', 2, '52:54:00:00:00:01', 1, 1735689635000, '{"v":1,"boot_id":"a","seq":2,"uptime_ms":35000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:01","arch":"s390x"},"event":"heartbeat","state":"running","stage":"fetch"}'),
(4, 'b', 2, '52:54:00:00:00:02', 1, 1735689636000, '{"v":1,"boot_id":"b","seq":2,"uptime_ms":36000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:02","arch":"x86_64"},"event":"heartbeat","state":"waiting","stage":"fetch","code":"DNS_NXDOMAIN","for_ms":29000}'),
(5, 'a', 3, '52:54:00:00:00:01', 0, 1735689660000, '{"v":1,"boot_id":"a","seq":3,"uptime_ms":60000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:01","arch":"s390x"},"event":"done","state":"ok","stage":"fetch","url":"https://api-int.demo.test:22623/config/worker","pool":"worker","evidence":{"bytes":4096,"spec":"3.5.0"}}'),
(6, 'a', 4, '52:54:00:00:00:01', 0, 1735689670000, '{"v":1,"boot_id":"a","seq":4,"uptime_ms":70000,"heartbeat_s":30,"machine":{"id":"52:54:00:00:00:01","arch":"s390x"},"event":"done","state":"failed","stage":"disks","code":"STAGE_FAILED"}');
