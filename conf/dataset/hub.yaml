# Any data set on the Hugging Face Hub, read like a table of your own.
name: hub
id: null
subset: null # {name}, {iso639_1}, {iso639_3} and {flores} stand for each language
split: null # the only one, or else `test`
revision: null
columns: {}
