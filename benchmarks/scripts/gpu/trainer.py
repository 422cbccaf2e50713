"""A BERT of the usual size with random weights, under Transformers' Trainer."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

rows = [{"input_ids": torch.randint(30_000, (128,)), "labels": i % 2} for i in range(12_000)]
options = TrainingArguments("out", per_device_train_batch_size=64, num_train_epochs=2, report_to=[])
Trainer(BertForSequenceClassification(BertConfig()), options, train_dataset=rows).train()
