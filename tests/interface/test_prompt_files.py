import json
import random
from pathlib import Path

import pytest

from ddno_lightning import InputError, prompt_files
from ddno_lightning.data import make_jobs

CLEAN = 'prompt,topic\n"Zoë said ""hi"", twice",NA\n0042,"a\nb"\n'
EXPECTED = [('Zoë said "hi", twice', {"topic": "NA"}), ("0042", {"topic": "a\nb"})]
OBJECTS = [{"prompt": prompt, **fields} for prompt, fields in EXPECTED]


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(job.prompt, job.fields) for job in make_jobs(tmp_path / name)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("windows.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("old_mac.csv", CLEAN.replace("\n", "\r")),
        ("pasted.csv", f"```csv\n{CLEAN}```\n"),
        ("unicode.csv", CLEAN.encode("utf-16")),
        ("titled.csv", "My prompts, 2027\n\n" + CLEAN.replace("prompt,topic", " Prompt , TOPIC,") + ",,\n\n"),
        ("semicolons.csv", 'sep=;\nprompt;topic\n"Zoë said ""hi"", twice";NA\n0042;"a\nb"\n'),
        ("tabs.tsv", 'topic\tprompt\nNA\tZoë said "hi", twice\n"a\nb"\t0042\n'),
        ("lines.jsonl", "\n\n".join(map(json.dumps, OBJECTS))),
        ("list.json", json.dumps(OBJECTS).replace('"topic"', '"Topic"')),
    ],
)
def test_every_way_of_saving_gives_the_same_jobs(tmp_path, name, content):
    assert read(tmp_path, name, content) == EXPECTED


def test_a_text_file_has_one_prompt_a_line(tmp_path):
    assert read(tmp_path, "p.txt", "\ufeff0042\r\n\r\n  a\u2028b, c \n") == [("0042", {}), ("a\u2028b, c", {})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", " \n\n", "holds no prompts"),
        ("p.csv", "prompt,topic\n", "holds no prompts"),
        ("p.json", "[]", "holds no prompts"),
        ("p.xlsx", "x", "must end in .txt"),
        ("p.txt", "a\ncafé".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("p.csv", "text,topic\na,b\n", "no header with a column named 'prompt'"),
        ("p.csv", "prompt,topic\na,b\nwell, now,c\n", "line 3 has 3 cells"),
        ("p.csv", "prompt,topic,\nwell, now,c\n", "line 2 has 3 cells"),
        ("p.csv", 'prompt,topic\n"open,b\nc,d\n', "line 2: .*quotation marks"),
        ("p.csv", "prompt,topic,Topic\na,b,c\n", "'topic' comes twice"),
        ("p.jsonl", '{"prompt": "a"}\n{"prompt": }', "line 2 is not valid JSON"),
        ("p.jsonl", '{"text": "a"}', "line 1 has no 'prompt' field"),
        ("p.jsonl", '{"prompt": null}', "must be text"),
        ("p.jsonl", '{"prompt": "\\ud800"}', "cannot be written"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.txt", "a" * 100_001, "over the limit of 100,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_a_huge_file_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(prompt_files, "MAX_FILE_BYTES", 3)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, "p.txt", "four")


def test_a_jobs_randomness_ignores_its_place_and_repeats_are_separate_jobs():
    prompts = ["a", "b", "a", {"prompt": "a", "topic": "x"}]
    keys = {job.key(0) for job in make_jobs(prompts, 3)}
    assert len(keys) == 12
    for seed in range(5):
        assert {job.key(0) for job in make_jobs(random.Random(seed).sample(prompts, 4), 3)} == keys


def test_a_windows_encoding_can_be_named():
    Path("p.csv").write_bytes("prompt;topic\r\n“café” – 5 €;NA\r\n".encode("cp1252"))
    (job,) = make_jobs("p.csv", encoding="windows-1252")
    assert (job.prompt, job.fields) == ("“café” – 5 €", {"topic": "NA"})
    with pytest.raises(InputError, match="klingon is no known encoding"):
        make_jobs("p.csv", encoding="klingon")
