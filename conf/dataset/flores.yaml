# FLORES+: English sentences with human translations. Gated: accept its terms and set HF_TOKEN.
name: flores
id: openlanguagedata/flores_plus
subset: "{flores}"
split: devtest
revision: null
