"""The research object that ``cwltool --provenance`` writes: a directory of PROV documents."""
