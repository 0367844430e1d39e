source parts/table.sql;
load data local infile 'parts/birds.tsv' into table birds;
