"""PyTorch's side of benches/cases/general.rs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torch_bench import forward_backward, leaf
from torch_timing import Case, Setup, Work

WIDTH, TOKENS = 256, 1024


def resnet18_infer(batch: int) -> Case:
    def case(setup: Setup) -> Work:
        # Here, so that no other case needs it.
        import timm

        model = timm.create_model("resnet18").eval().to(memory_format=setup.layout)
        images = leaf(batch, 3, 224, 224, layout=setup.layout)
        return torch.inference_mode()(setup.compiled(lambda: model(images)))

    return case


def transformer_step(setup: Setup) -> Work:
    block = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
    blocks = nn.TransformerEncoder(block, 4, enable_nested_tensor=False)
    table, head = nn.Embedding(TOKENS, WIDTH), nn.Linear(WIDTH, TOKENS)
    adamw = torch.optim.AdamW(nn.ModuleList([table, blocks, head]).parameters(), fused=True, capturable=setup.captures)
    tokens, mask = torch.randint(TOKENS, (2, 8 * setup.scale, 128)), nn.Transformer.generate_square_subsequent_mask(128)

    @setup.compiled
    def loss() -> Tensor:
        return F.cross_entropy(head(blocks(table(tokens[0]), mask, is_causal=True)).flatten(0, 1), tokens[1].flatten())

    def step() -> None:
        adamw.zero_grad()
        loss().backward()
        adamw.step()

    return step


def attention(setup: Setup) -> Work:
    queries, keys, values = inputs = [leaf(setup.scale, 8, 1024, 64) for _ in range(3)]
    return forward_backward(setup, lambda: F.scaled_dot_product_attention(queries, keys, values, is_causal=True), inputs)


def lstm(setup: Setup) -> Work:
    x, net = leaf(32 * setup.scale, 64, WIDTH), nn.LSTM(WIDTH, WIDTH, batch_first=True)
    return forward_backward(setup, lambda: net(x)[0], [x, *net.parameters()])


def layer_norm(setup: Setup) -> Work:
    x, norm = leaf(4096 * setup.scale, 768), nn.LayerNorm(768)
    return forward_backward(setup, lambda: norm(x), [x, *norm.parameters()])


def softmax(setup: Setup) -> Work:
    x = leaf(4096 * setup.scale, 1024)
    return forward_backward(setup, lambda: x.softmax(-1), [x])


ON_IMAGES = {"resnet18_infer": resnet18_infer(1), "resnet18_infer_b16": resnet18_infer(16)}
ON_SEQUENCES = {case.__name__: case for case in (transformer_step, attention, lstm, layer_norm, softmax)}
