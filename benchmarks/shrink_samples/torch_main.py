"""Trains a small image classifier on made-up pictures, and reports its top-k accuracy.

It fails on torch 1.7 and later, where comparing with a transposed tensor gives one that cannot be viewed.
"""

import argparse
import logging
import random
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

logger = logging.getLogger("train")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--momentum", type=float, default=0.9)
    parser.add_argument("--weight-decay", type=float, default=1e-4)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--width", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--checkpoint", default="best.pt")
    return parser.parse_args()


def set_seed(seed):
    random.seed(seed)
    torch.manual_seed(seed)


class Pictures(Dataset):
    """Each class is a pattern of its own, under noise."""

    def __init__(self, count, classes, augment):
        patterns = torch.randn(classes, 3, 16, 16)
        self.labels = torch.randint(classes, (count,))
        self.images = patterns[self.labels] + 0.5 * torch.randn(count, 3, 16, 16)
        self.augment = augment

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = self.images[index]
        if self.augment and random.random() < 0.5:
            image = image.flip(-1)
        return image, self.labels[index]


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x):
        x = F.relu(self.norm(self.conv(x)))
        return F.max_pool2d(x, 2)


class Net(nn.Module):
    def __init__(self, width, classes):
        super().__init__()
        self.features = nn.Sequential(
            Block(3, width),
            Block(width, 2 * width),
        )
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(2 * width * 4 * 4, classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, x):
        x = self.features(x)
        x = torch.flatten(x, 1)
        return self.head(self.dropout(x))


class Meter:
    def __init__(self):
        self.total = 0.0
        self.count = 0

    def update(self, value, count=1):
        self.total += value * count
        self.count += count

    @property
    def mean(self):
        return self.total / max(self.count, 1)


def accuracy(output, target, topk=(1,)):
    """The share of samples whose class is among the best k, for each k."""
    batch_size = target.size(0)
    _, predicted = output.topk(max(topk), 1, True, True)
    predicted = predicted.t()
    correct = predicted.eq(target.view(1, -1).expand_as(predicted))

    results = []
    for k in topk:
        # Count a sample once, wherever among the k it is.
        hits = correct[:k].view(-1).float().sum()
        results.append(hits.item() * 100.0 / batch_size)
    return results


def train_epoch(model, loader, optimizer, device):
    model.train()
    losses, top1 = Meter(), Meter()
    for images, target in loader:
        images, target = images.to(device), target.to(device)
        output = model(images)
        loss = F.cross_entropy(output, target)

        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()

        losses.update(loss.item(), len(target))
        top1.update(accuracy(output, target)[0], len(target))
    return losses.mean, top1.mean


@torch.no_grad()
def evaluate(model, loader, device, topk):
    model.eval()
    meters = [Meter() for _ in topk]
    for images, target in loader:
        images, target = images.to(device), target.to(device)
        output = model(images)
        scores = accuracy(output, target, topk)
        for position, meter in enumerate(meters):
            meter.update(scores[position], len(target))
    return [meter.mean for meter in meters]


def save_checkpoint(path, model, optimizer, epoch):
    state = {
        "epoch": epoch,
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    torch.save(state, path)
    logger.info("saved %s", path)


def main():
    args = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    set_seed(args.seed)
    torch.set_num_threads(1)
    device = torch.device("cpu")

    train_set = Pictures(512, args.classes, augment=True)
    test_set = Pictures(128, args.classes, augment=False)
    train_loader = DataLoader(train_set, batch_size=args.batch_size, shuffle=True, drop_last=True)
    test_loader = DataLoader(test_set, batch_size=args.batch_size)

    model = Net(args.width, args.classes).to(device)
    logger.info("%d parameters", sum(p.numel() for p in model.parameters()))
    optimizer = torch.optim.SGD(
        model.parameters(),
        lr=args.lr,
        momentum=args.momentum,
        weight_decay=args.weight_decay,
    )
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)

    best = -1.0
    for epoch in range(args.epochs):
        started = time.time()
        loss, train_top1 = train_epoch(model, train_loader, optimizer, device)
        (top1,) = evaluate(model, test_loader, device, (1,))
        scheduler.step()
        logger.info("epoch %d: loss %.3f, train %.1f, test %.1f", epoch, loss, train_top1, top1)
        logger.info("it took %.1f s", time.time() - started)
        if top1 > best:
            best = top1
            save_checkpoint(args.checkpoint, model, optimizer, epoch)

    state = torch.load(args.checkpoint)
    model.load_state_dict(state["model"])
    top1, top5 = evaluate(model, test_loader, device, (1, 5))
    print(f"top-1 {top1:.1f}, top-5 {top5:.1f}, from epoch {state['epoch']}")


if __name__ == "__main__":
    main()
