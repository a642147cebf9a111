"""The SQL for which lessons may be shown."""

# What 0.1.0's local judge wrote, and neither the owner nor a model has looked at since.
UNVETTED = """
(vouched_by = '' AND NOT pinned AND NOT promoted AND aliases = '[]'
 AND NOT EXISTS (SELECT 1 FROM gates WHERE lesson_id = lessons.id)
 AND (SELECT min(judge IN ('local', 'cues')) FROM evidence JOIN corrections ON corrections.id = correction
      WHERE lesson = lessons.id) IS 1)
"""
# A gate keeps its lesson out of the top three, until the owner has to teach it again after the gate last changed.
_ENFORCED_IN = """
(SELECT json_group_array(coalesce(project, '')) FROM gates
 WHERE lesson_id = lessons.id AND mode = 'enforce' AND NOT reminds AND NOT EXISTS (
    SELECT 1 FROM evidence JOIN corrections ON corrections.id = correction
    WHERE lesson = lessons.id AND NOT dismissed
        AND corrections.time > (SELECT max(time) FROM events WHERE kind = 'gate' AND subject = gates.id)))
"""
SHOWABLE = f"""
SELECT id AS lesson, text, category, count, last_seen, pinned, project, {_ENFORCED_IN} AS enforced_in,
    (SELECT json_group_array(narrow.project) FROM lessons AS narrow, json_each(narrow.exception_to) AS wide
     WHERE narrow.exception_to != '[]' AND narrow.state = 'active' AND narrow.project IS NOT NULL
        AND wide.value = lessons.id) AS except_in,
    standing, NOT {UNVETTED} AS vetted, ends
FROM lessons WHERE state = 'active' AND count > 0
"""
# The table holds the lessons that may be among the top three somewhere.
INTO_THE_HOT_LIST = f"""
INSERT INTO hot_list SELECT * FROM ({SHOWABLE})
WHERE NOT EXISTS (SELECT 1 FROM json_each(enforced_in) WHERE value IN ('', project)) AND (pinned OR last_seen > ?)
"""
