"""An unchanged language model through `torch.compile(..., backend="restride")`.

It needs `transformers`, and downloads the model (270 MB) from the Hugging Face Hub.
"""

import logging

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


class FirstTimeOnly(logging.Filter):
    """The back end logs each chain that it takes, and all layers have the same ones."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self.seen
        self.seen.add(record.getMessage())
        return is_new


logging.basicConfig(format="%(message)s")
logging.getLogger("restride.torch").setLevel(logging.INFO)
logging.getLogger("restride.torch").addFilter(FirstTimeOnly())

tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
question = [{"role": "user", "content": "Why is the sky blue?"}]
prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")

eager = model.generate(**prompt, max_new_tokens=40, do_sample=False)
model.forward = torch.compile(model.forward, backend="restride", dynamic=True)
compiled = model.generate(**prompt, max_new_tokens=40, do_sample=False)

assert torch.equal(compiled, eager)
answer = compiled[0, prompt["input_ids"].shape[1] :]
print(f"\nThe same {len(answer)} tokens as eager PyTorch:\n{tokenizer.decode(answer)}")
