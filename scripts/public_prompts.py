"""Evenly spaced test prompts from MBPP, GSM8K and MT-Bench. Run alone, it writes them out."""

import argparse
import json
from pathlib import Path

from engine.core.prompts import Task, read_tasks

FILES = {
    "mbpp": "mbpp/sanitized-mbpp.json",
    "gsm8k": "gsm8k/test.jsonl",
    "mt_bench": "mt_bench/question.jsonl",
}


def public_tasks(data: Path, name: str, count: int) -> list[Task]:
    """Evenly spaced test prompts from one set."""
    tasks = read_tasks(data / FILES[name])
    if name == "mbpp":  # only ids 11 to 510 are its test set; the others seeded training
        ids = [row["task_id"] for row in json.loads((data / FILES[name]).read_bytes())]
        seeds = {task.prompt for task, id_ in zip(tasks, ids, strict=True) if not 11 <= id_ <= 510}
        tasks = [task for task in tasks if task.prompt not in seeds]  # one test task repeats a seed
    return [tasks[index * len(tasks) // count] for index in range(count)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(FILES.values())}")
    parser.add_argument("--count", type=int, default=6, help="prompts to write")
    parser.add_argument("name", choices=FILES)
    arguments = parser.parse_args()
    for task in public_tasks(arguments.data, arguments.name, arguments.count):
        print(json.dumps({"prompt": task.prompt, "answer": task.answer}))
