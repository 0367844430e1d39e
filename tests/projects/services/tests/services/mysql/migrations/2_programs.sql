create view sold as select name from orders join products on products.id = product;

delimiter //
create trigger stamp before insert on orders for each row begin
    set new.note = 'stamped';
end//
create function order_count() returns int reads sql data begin
    return (select count(*) from orders);
end//
delimiter ;

alter database collate utf8mb4_bin;
