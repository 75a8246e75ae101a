-- Mirrors consist of additions. A session that was mirrored as whole logs goes on from those.

ALTER TABLE projects ADD COLUMN chosen_only INTEGER NOT NULL DEFAULT 0;

UPDATE carried SET pairing = json_object(
    'was_here', json(CASE WHEN json_extract(pairing, '$.was_here') THEN 'true' ELSE 'false' END),
    'is_mirrored', json(CASE WHEN mirrored THEN 'true' ELSE 'false' END),
    'last', CASE WHEN mirrored THEN 'logs' END
);
