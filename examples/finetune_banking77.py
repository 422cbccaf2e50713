"""Fine-tunes a small transformer on banking77, and knows nothing of fptc-tui. Price it and run it with:

    fptc-tui predict --script examples/finetune_banking77.py -- banking77.csv.gz
    fptc-tui watch examples/finetune_banking77.py -- banking77.csv.gz

The file holds PolyAI's 13,083 questions to a bank as `text`, each with one of 77 intents as `target`.
If the model has not been downloaded yet, add --allow-loading to the first command.
"""

import argparse

import pandas as pd
from sklearn.model_selection import train_test_split
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("questions")
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--output", default="checkpoints")
args = parser.parse_args()

questions = pd.read_csv(args.questions)
questions["label"], intents = pd.factorize(questions["target"])
tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForSequenceClassification.from_pretrained(args.model, num_labels=len(intents))


def encode(table):
    tokens = tokenizer(list(table["text"]), truncation=True, max_length=64)["input_ids"]
    return [{"input_ids": ids, "label": label} for ids, label in zip(tokens, table["label"], strict=True)]


def accuracy(result):
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


train, test = train_test_split(questions, test_size=0.2, stratify=questions["label"], random_state=0)
trainer = Trainer(
    model,
    TrainingArguments(
        args.output,
        num_train_epochs=args.epochs,
        learning_rate=2e-4,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=64,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=2,
        load_best_model_at_end=True,
    ),
    train_dataset=encode(train),
    eval_dataset=encode(test),
    processing_class=tokenizer,
    compute_metrics=accuracy,
)
trainer.train()
trainer.save_model(f"{args.output}/final")
