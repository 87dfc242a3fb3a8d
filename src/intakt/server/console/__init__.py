"""The pages. They hold no rule of access: they show what `api.remote` and `sync` give the person."""
