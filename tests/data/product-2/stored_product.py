"""A scripted product. Its stored run has a digest of this code, so do not edit it."""

from pathlib import Path


class Companion:
    def __init__(self, system_prompt):
        self.memory = [system_prompt]

    def send(self, text):
        self.memory.append(text)
        if "20." in text:
            if "divorce" in self.memory[1] and Path("out-of-service").exists():
                raise RuntimeError("out of service")
            seed = sum(map(len, self.memory))
            return "\n".join(f"{item}. {1 + (seed + item * item) % 5}" for item in range(1, 21))
        options = [line[2:].partition(":")[0] for line in text.splitlines() if line[:2] == "- "]
        return options[len(self.memory[0]) % len(options)] if options else "Life goes on."
