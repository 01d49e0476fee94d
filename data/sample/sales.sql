-- Invented listings with the real table's kinds of dirt: gaps, Indian digit grouping, prose among numbers, a duplicate.
CREATE TABLE amazon_sales_data (
    name varchar,
    main_category varchar,
    sub_category varchar,
    image varchar,
    link varchar,
    ratings varchar,
    no_of_ratings varchar,
    discount_price varchar,
    actual_price varchar,
    "Unnamed: 0" varchar
);

INSERT INTO amazon_sales_data VALUES
('Monsoon 1.5 Ton Split AC', 'appliances', 'Air Conditioners', 'https://img.example/1.jpg', 'https://shop.example/1', '4.2', '2,140', '₹31,490', '₹56,900', NULL),
('Monsoon 3 Ton Cassette AC', 'appliances', 'Air Conditioners', 'https://img.example/2.jpg', 'https://shop.example/2', '3.9', '18', '₹98,750.50', '₹1,21,500.75', NULL),
('Steel Lunch Box, 3 Tiers', 'home & kitchen', 'Kitchen Storage', 'https://img.example/3.jpg', 'https://shop.example/3', '4.4', '1,03,275', '₹549', '₹999', '0.0'),
('Steel Lunch Box, 3 Tiers', 'home & kitchen', 'Kitchen Storage', 'https://img.example/3.jpg', 'https://shop.example/3', '4.4', '1,03,275', '₹549', '₹999', '0.0'),
('Cotton Yoga Mat', 'sports & fitness', 'Yoga', 'https://img.example/4.jpg', 'https://shop.example/4', 'Get', 'Only 3 left in stock.', '₹1,150', '₹1,800', NULL),
('Trail Running Shoes', 'sports & fitness', 'Running', 'https://img.example/5.jpg', 'https://shop.example/5', 'FREE', 'FREE Delivery', '', '₹3,299', NULL),
('Brass Desk Lamp', 'home & kitchen', 'Lighting', 'https://img.example/6.jpg', 'https://shop.example/6', NULL, NULL, NULL, '₹2,450', NULL),
('Clay Water Jug', 'home & kitchen', 'Kitchen Storage', 'https://img.example/7.jpg', 'https://shop.example/7', '5.0', '7.0', '₹399', '₹650', '1.0'),
('Cricket Bat, Size 6', 'sports & fitness', 'Cricket', 'https://img.example/8.jpg', 'https://shop.example/8', '4.0', '312', NULL, NULL, NULL),
('Ceiling Fan, 1200 mm', 'appliances', 'Fans', 'https://img.example/9.jpg', 'https://shop.example/9', '3.6', '86', '₹1,499', '', NULL);
