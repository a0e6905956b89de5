"""A DataLoader for speech: each batch pads spectrograms and transcripts of new lengths."""

import numpy as np
import restride as rs
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

MELS, SILENCE, NO_TOKEN = 80, -11.5, -100

Utterance = tuple[torch.Tensor, torch.Tensor]


def collate(utterances: list[Utterance]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    spectrograms, transcripts = zip(*utterances, strict=True)
    # The ragged axis may be any. Here it is the last, which pad_sequence cannot pad.
    return (
        rs.pad_stack(spectrograms, constant_values=SILENCE),
        rs.pad_stack(transcripts, constant_values=NO_TOKEN),
        torch.tensor([x.shape[1] for x in spectrograms]),
    )


def main() -> None:
    frames = np.random.default_rng(0).integers(100, 800, 64)
    corpus = [(torch.randn(MELS, n), torch.randint(5000, (n // 20,))) for n in frames]
    loader = DataLoader(corpus, batch_size=16, collate_fn=collate, num_workers=1)

    for number, (audio, tokens, lengths) in enumerate(loader):
        spectrograms, transcripts = zip(*corpus[16 * number : 16 * (number + 1)], strict=True)
        assert torch.equal(audio.mT, pad_sequence([x.T for x in spectrograms], True, SILENCE))
        assert torch.equal(tokens, pad_sequence(list(transcripts), True, NO_TOKEN))
        print(f"audio {tuple(audio.shape)}, tokens {tuple(tokens.shape)}, {lengths.sum()} frames")


if __name__ == "__main__":
    main()
